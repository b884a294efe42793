#include "passes/Plugin.h"

#include <algorithm>
#include <mutex>

#include <dlfcn.h>

#include "core/support/Error.h"
#include "core/support/Text.h"

namespace passlens::passes {
namespace {

std::mutex loadedMutex;
std::vector<const Pass*> loaded;

void checkId(std::string_view id, const std::vector<PassInfo>& known) {
  if (id.empty() || id.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != std::string_view::npos) {
    invalid("the pass id {} may have only lower-case letters, digits, - and _", quote(id));
  }
  if (std::ranges::count(known, id, &PassInfo::id) || std::ranges::count(allPipelines(), id, &PipelineInfo::name)) {
    invalid("the pass id {} is taken", quote(id));
  }
}

}  // namespace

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
  std::vector<PassInfo> known = allPasses();
  for (const Pass* pass : passes) {
    checkId(pass->id(), known);
    known.push_back(pass->info());
  }
  const std::lock_guard lock(loadedMutex);
  loaded.insert(loaded.end(), passes.begin(), passes.end());
  return ids;
}

}  // namespace passlens::passes
