#include "app/commands/CommandLine.h"
#include "app/commands/OptionKinds.h"
#include "app/commands/Stages.h"
#include "core/diff/StageDiff.h"
#include "core/support/Error.h"
#include "core/support/Text.h"
#include "engine/edit/Edits.h"
#include "passes/Claims.h"
#include "passes/UserText.h"
#include "passes/saving/SaveStage.h"

namespace passlens::app {
namespace {

using EditArguments = std::map<std::string, std::string>;

/// The parts before and after the mark at `at`. Without one, all is the first part.
std::pair<std::string, std::string> partedAt(const std::string& text, std::size_t at) {
  return at == std::string::npos ? std::pair(text, std::string()) : std::pair(text.substr(0, at), text.substr(at + 1));
}

EditArguments renameArguments(const std::string& text) {
  const auto [from, to] = partedAt(text, text.rfind('='));
  require(!from.empty() && !to.empty(), "--rename takes OLD=NEW, not {}", quote(text));
  return {{"from", from}, {"to", to}};
}

EditArguments outputArguments(const std::string& text) {
  const auto [tensor, name] = partedAt(text, text.rfind('='));
  return {{"tensor", tensor}, {"name", name}};
}

EditArguments typeArguments(const std::string& text) {
  const std::size_t mark = text.rfind('=');
  const std::string rest = text.substr(mark + 1);
  const auto [type, range] = partedAt(rest, rest.find(':'));
  require(!type.empty(), "{} names no type", quote(text));
  return {{"name", mark == std::string::npos ? "" : text.substr(0, mark)}, {"type", type}, {"range", range}};
}

EditArguments bypassArguments(const std::string& text) {
  const auto [name, operand] = partedAt(text, text.rfind('='));
  return {{"operator", name}, {"operand", operand}};
}

EditArguments attributeArguments(const std::string& text) {
  const auto [target, value] = partedAt(text, text.find('='));
  const auto [instr, name] = partedAt(target, target.rfind(':'));
  require(!instr.empty() && !name.empty() && target != text, "--attribute takes OPERATOR:NAME=VALUE, not {}",
          quote(text));
  return {{"operator", instr}, {"name", name}, {"value", value}};
}

EditArguments constantArguments(const std::string& text) {
  const auto [tensor, source] = partedAt(text, text.find('='));
  require(!tensor.empty() && !source.empty(), "--constant takes TENSOR=FILE, not {}", quote(text));
  return {{"tensor", tensor}, {source.starts_with('[') ? "values" : "file", source}};
}

/// Takes the whole text as one argument.
auto asArgument(const char* name) {
  return [name](const std::string& text) { return EditArguments{{name, text}}; };
}

struct EditOption {
  const char* name;
  const char* form;
  const char* pass;
  std::function<EditArguments(const std::string&)> read;
  const char* help;
  const char* joint = nullptr;  ///< If set, all options of this pass make one edit, and this joins their values.
};

std::vector<EditOption> editOptions() {
  return {
      {"--rename", "OLD=NEW", "rename", renameArguments, "Rename an input, an output, a tensor or a signature"},
      {"--input-order", "A,B", "order-inputs", asArgument("names"), "Put these inputs first, in this order"},
      {"--output-order", "A,B", "order-outputs", asArgument("names"), "Put these outputs first, in this order"},
      {"--add-output", "TENSOR[=NAME]", "add-output", outputArguments,
       "Make a tensor one more output: its name, %7, or #3 for that operator's result"},
      {"--cut,--cut-to", "TENSOR", "cut", asArgument("to"), "Make these tensors the only outputs", ","},
      {"--cut-from", "TENSOR", "cut", asArgument("from"), "Make these tensors inputs", ","},
      {"--shape", "NAME=2,128", "set-shapes", asArgument("shapes"), "Another batch size or size for an input", ";"},
      {"--batch-size", "N", "set-shapes", asArgument("batch"), "The first axis of all other inputs", ","},
      {"--input-type", "[NAME=]TYPE[:LOW,HIGH]", "set-input-type", typeArguments,
       "float32, int8, uint8, int16, int32 or int64, and the range of the real values"},
      {"--output-type", "[NAME=]TYPE[:LOW,HIGH]", "set-output-type", typeArguments, "Likewise for outputs"},
      {"--nhwc", "NAME", "nhwc-input", asArgument("input"), "Let an NCHW input take NHWC values; 0 is the first"},
      {"--bypass", "OPERATOR[=OPERAND]", "bypass", bypassArguments, "Take an operator out, by its index or its result"},
      {"--attribute", "OPERATOR:NAME=VALUE", "set-attribute", attributeArguments, "Change an attribute: 3:stride_w=2"},
      {"--constant", "TENSOR=FILE", "set-constant", constantArguments,
       "Replace a constant from a .npy file, or by [1,2]"},
      {"--keep-signature", "NAME", "keep-signature", asArgument("signature"), "Drop all other signatures"},
  };
}

template <class Claim>
void reportClaims(const Model& model, const Module& module, Report& report) {
  constexpr std::size_t kMostListed = 12;
  const std::vector<Id<Claim>>& claims = passes::claimsOf<Claim>(module.outline());
  const std::string_view word = passes::kClaimWord<Claim>;
  Json& list = report.json[fmt::format("{}s", word)] = Json::array();
  for (const Id<Claim> claim : claims) {
    if (list.size() < kMostListed) {
      report.text += fmt::format("  {} {}  {}  {}\n", word, list.size(), specText(module[claim]),
                                 printable(passes::callersName(model, module.id(), claim)));
    }
    list.push_back(tensorJson(module[claim].name, module[claim]));
  }
  if (claims.size() > kMostListed) report.text += fmt::format("  and {} more\n", claims.size() - kMostListed);
}

struct EditCommand {
  struct Given {
    EditOption option;
    std::string text;
  };

  ModelOptions source;
  std::string output;
  std::string signature;
  std::vector<Given> given;
  bool skipsCheck = false;
  bool printsDiff = false;

  void declare(CLI::App& command) {
    addModelOptions(command, source);
    command.add_option("-o,--output", output, "A .tflite, .circle or .coco file")->required(!caller().isProgram);
    for (const EditOption& option : editOptions()) {
      const auto add = [this, option](const std::string& text) { given.push_back({option, text}); };
      command.add_option_function<std::string>(option.name, add, option.help)
          ->type_name(option.form)
          ->trigger_on_parse();
    }
    command.add_option("--signature", signature, "The one to edit, in place of the first subgraph");
    command.add_flag("--no-check", skipsCheck, "Save a model with new shapes without running it");
    command.add_flag("--print-diff", printsDiff, "Print what each edit changes");
    command.footer("The edits are made in the order given.");
  }

  std::vector<engine::EditRequest> edits() const {
    std::vector<engine::EditRequest> list;
    for (const auto& [option, text] : given) {
      require(!text.empty(), "{} takes {}", option.name, option.form);
      auto edit = option.joint ? std::ranges::find(list, option.pass, &engine::EditRequest::pass) : list.end();
      if (edit == list.end()) edit = list.insert(list.end(), {option.pass});
      for (const auto& [name, value] : option.read(text)) {
        std::string& all = edit->arguments[name];
        all += all.empty() ? value : option.joint + value;
      }
      edit->arguments.emplace("signature", signature);
    }
    return list;
  }

  void run(Report& report) const {
    require(!given.empty(), "say what to edit; {} lists the edits", helpCallFor("edit"));
    const std::vector<engine::EditRequest> requests = edits();
    Model model = openModel(source);
    requireNotTheModel(output, source);
    report.json["edits"] = Json::array();
    ModuleId edited{0};
    for (const engine::EditRequest& request : requests) {
      const engine::AppliedEdit edit = engine::applyEdit(model, request, !skipsCheck, caller().stop);
      reportEdit(request, edit, model, report);
      if (edit.changesModel()) edited = edit.stage.journal.rewrites.front().anchor.module;
      model = edit.stage.model;
    }
    report.model = model;
    if (output.empty() && caller().isProgram) return;
    const std::vector<std::string> notices = passes::saveStage(model, output, caller().stop);
    std::ranges::for_each(notices, notice);
    report.json.update({{"file", output}, {"notices", notices}, {"subgraph", edited.value}});
    report.text += fmt::format("saved {}\n", printable(output));
    reportClaims<Input>(model, model[edited], report);
    reportClaims<Output>(model, model[edited], report);
  }

  /// Throws if its check has not passed.
  void reportEdit(const engine::EditRequest& request, const engine::AppliedEdit& edit, const Model& before,
                  Report& report) const {
    Json& json = report.json["edits"].emplace_back(
        Json{{"step", request.step()}, {"changed", edit.changesModel()}, {"summary", edit.summary()}});
    report.text += fmt::format("{}: {}\n", request.pass, edit.summary());
    if (printsDiff) {
      json["diff"] = diffText(before, edit.stage.model);
      report.text += json["diff"].get<std::string>();
    }
    if (!edit.check) return;
    const auto& [outcome, text] = *edit.check;
    json["check"] = {{"outcome", nameOf(outcome)}, {"text", text}};
    if (outcome == engine::ShapeCheck::Outcome::Passed) {
      report.text += fmt::format("  checked: {}\n", text);
      return;
    }
    const std::string message = fmt::format("{} is not written, and --no-check would write it unchecked: {}",
                                            output.empty() ? "the model" : printable(output), text);
    if (outcome == engine::ShapeCheck::Outcome::Failed) throw CheckFailed(message);
    throw Unsupported(message);
  }
};

}  // namespace

void addEditCommand(CommandLine& line) {
  line.add<EditCommand>("edit", "Change a model's inputs, outputs, shapes, operators or constants");
}

}  // namespace passlens::app
