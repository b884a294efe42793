#pragma once

#include <nlohmann/json.hpp>

#include "passes/debugger/Timeline.h"

namespace passlens::app {

using Json = nlohmann::ordered_json;

/// A --then or a --step.
struct OutsideStepOption {
  bool isCommand = false;
  std::string text;
};

/// The options that several commands share. CommandLine.cpp and each command say which it takes.
struct Arguments {
  std::string model;
  std::string member;
  bool json = false;

  std::optional<std::string> pipeline;
  std::string after;
  std::vector<std::string> disabled;
  std::vector<std::string> plugins;
  std::vector<OutsideStepOption> outsideSteps;
  std::vector<std::string> backends;
  std::vector<std::string> overrides;
  std::string partition;
  bool noFallback = false;
  passes::SchedulerKind scheduler = passes::SchedulerKind::Manual;
  runtime::PlannerKind planner = runtime::PlannerKind::Wic;
  runtime::BackendOptions device;
  std::string signature;
  std::vector<std::string> shapes;
  std::string output;

  bool noData = false;

  std::string view = "op";
  std::uint32_t subgraph = 0;

  bool list = false;
  bool verify = false;
  bool printDiff = false;
  std::vector<std::string> breakpoints;
  std::string history;
  double relativeTolerance = 1e-4;
  double absoluteTolerance = 1e-6;

  std::vector<std::string> inputs;
  std::vector<std::string> fills;
  std::string resize = "stretch";
  std::string inputDir;
  std::string outputDir;
  std::string labels;
  std::vector<float> mean;
  std::vector<float> deviation;
  std::uint64_t seed = 0;
  int repeat = 1;
  bool keepState = false;
  bool profile = false;
  std::string trace;
  std::vector<std::string> watched;

  std::string entity;
  bool source = false;
};

/// Ends a command with the status of a failed check.
class CheckFailed : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// What a command has to say, in both forms. It is printed even if the command then throws.
struct Report {
  Json json = Json::object();
  std::string text;
  bool checkFailed = false;
};

void infoCommand(const Arguments& arguments, Report& report);
void dumpCommand(const Arguments& arguments, Report& report);
void graphCommand(const Arguments& arguments, Report& report);
void passesCommand(const Arguments& arguments, Report& report);
void runCommand(const Arguments& arguments, Report& report);
void bisectCommand(const Arguments& arguments, Report& report);
void emitCommand(const Arguments& arguments, Report& report);
void kernelsCommand(const Arguments& arguments, Report& report);
void devicesCommand(const Arguments& arguments, Report& report);

}  // namespace passlens::app
