#include "passes/pipelines/AddedPasses.h"

#include <algorithm>
#include <mutex>

#include <dlfcn.h>

#include "core/support/Error.h"
#include "core/support/Text.h"
#include "passes/Plugin.h"
#include "passes/pipelines/Registry.h"

namespace passlens::passes {
namespace {

std::mutex loadedMutex;
std::vector<const Pass*> loaded;

}  // namespace

bool isTaken(std::string_view id) {
  return std::ranges::count(allPasses(), id, &PassInfo::id) ||
         std::ranges::count(allPipelines(), id, &PipelineInfo::name);
}

void addPass(const Pass& pass) {
  const std::lock_guard lock(loadedMutex);
  loaded.push_back(&pass);
}

std::vector<const Pass*> pluginPasses() {
  const std::lock_guard lock(loadedMutex);
  return loaded;
}

std::vector<std::string> loadPlugin(const std::filesystem::path& library) {
  // An absolute path keeps the loader from searching elsewhere. The library stays, since stages refer to its code.
  void* handle = dlopen(absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) invalid("cannot load the plug-in: {}", printable(dlerror()));
  const auto version = reinterpret_cast<int (*)()>(dlsym(handle, "passlensPluginVersion"));
  const auto list = reinterpret_cast<void (*)(std::vector<const Pass*>&)>(dlsym(handle, "passlensListPasses"));
  const std::string name = printable(library.string());
  require(version && list, "{} is no PassLens plug-in: it lacks PASSLENS_PLUGIN", name);
  require(version() == kPluginVersion, "{} was built for plug-in version {}, not {}; build it again", name, version(),
          kPluginVersion);

  std::vector<const Pass*> passes;
  list(passes);
  std::vector<std::string> ids(passes.size());
  std::ranges::transform(passes, ids.begin(), [](const Pass* pass) { return std::string(pass->id()); });
  std::erase_if(passes, [earlier = pluginPasses()](const Pass* pass) { return std::ranges::count(earlier, pass) > 0; });
  for (const Pass* pass : passes) {
    const std::string_view id = pass->id();
    if (id.empty() || id.find_first_not_of(kPassIdLetters) != std::string_view::npos)
      invalid("the pass id {} may have only lower-case letters, digits, - and _", quote(id));
    if (isTaken(id) || std::ranges::count(ids, id) > 1) invalid("the pass id {} is taken", quote(id));
  }
  for (const Pass* pass : passes) addPass(*pass);
  return ids;
}

}  // namespace passlens::passes
