#include <mutex>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "app/commands/CommandLine.h"
#include "app/python/Bindings.h"
#include "app/python/Conversions.h"
#include "app/python/Interruptible.h"
#include "engine/sequence/Generator.h"

namespace passlens::app::python {
namespace {

/// Gives the help instead, if the words ask for that.
std::variant<SessionOptions, std::string> parseSessionOptions(const std::vector<std::string>& words) {
  SessionOptions options;
  CommandLine line;
  bool isParsed = false;
  options.declare(line.add("session", "Run a model many times", [&](Report& /*report*/) { isParsed = true; }));
  Report report;
  line.run(words, report);
  if (isParsed) return options;
  return report.text;
}

/// Python's threads take turns at it.
class SharedSession {
public:
  SharedSession(const Model& model, const nb::list& words) {
    const Caller python = pythonCaller();
    const CallerScope scope(python);
    const auto options = std::get<SessionOptions>(parseSessionOptions(toWords(words)));
    use([&](const std::stop_token& /*stop*/) { session_.emplace(model, options); });
  }

  nb::dict run(const nb::handle inputs, const nb::str& signature, bool resetsState) {
    const engine::NamedInputs named = toInputs(inputs);
    const std::string key = fromStr(signature);
    return toDict(use([&](const std::stop_token& stop) {
      if (resetsState) session_->reset();
      return session_->run(key, named, stop);
    }));
  }

  void reset() {
    use([&](const std::stop_token& /*stop*/) { session_->reset(); });
  }

  nb::dict carried() {
    return toDict(use([&](const std::stop_token& /*stop*/) { return session_->carriedValues(); }));
  }

  void startDecoding(const std::vector<std::int64_t>& prompt, std::size_t newTokens) {
    use([&](const std::stop_token& /*stop*/) {
      generator_.emplace(session_->model(), engine::Sequence{true, prompt, newTokens});
      step_ = 0;
      session_->reset();
    });
  }

  std::optional<std::int64_t> nextToken() {
    return use([&](const std::stop_token& stop) -> std::optional<std::int64_t> {
      engine::Generator& generator = generator_.value();
      for (const std::size_t known = generator.newTokens().size(); generator.newTokens().size() == known; ++step_) {
        if (step_ == generator.steps().size()) return std::nullopt;
        generator.take(step_, session_->run(generator.steps()[step_].signature.entry, generator.inputsOf(step_), stop));
      }
      return generator.newTokens().back();
    });
  }

private:
  template <class Work>
  std::invoke_result_t<Work, std::stop_token> use(const Work& work) {
    return interruptibly([&](const std::stop_token& stop) {
      const std::scoped_lock lock(mutex_);
      return work(stop);
    });
  }

  std::mutex mutex_;
  std::optional<NamedSession> session_;
  std::optional<engine::Generator> generator_;
  std::size_t step_ = 0;
};

}  // namespace

void bindSession(nb::module_& module) {
  nb::class_<SharedSession>(module, "Session")
      .def(nb::init<const Model&, const nb::list&>())
      .def_static("help", [] { return toStr(std::get<std::string>(parseSessionOptions({"session", "--help"}))); })
      .def("run", &SharedSession::run)
      .def("reset", &SharedSession::reset)
      .def("carried", &SharedSession::carried)
      .def("start_decoding", &SharedSession::startDecoding)
      .def("next_token", &SharedSession::nextToken);
}

}  // namespace passlens::app::python
