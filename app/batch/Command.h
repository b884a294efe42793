#pragma once

#include <functional>
#include <map>

#include <nlohmann/json.hpp>

#include "passes/debugger/Timeline.h"

namespace passlens::app {

using Json = nlohmann::ordered_json;

/// The options of all commands. Batch.cpp says which command takes which.
struct Arguments {
  std::string model;
  std::string member;
  bool json = false;

  std::optional<std::string> pipeline;
  std::string after;
  std::string backend = "cpu";
  std::string signature;
  std::vector<std::string> shapes;
  std::string output;

  bool noData = false;

  std::string view = "op";
  std::uint32_t subgraph = 0;

  bool list = false;
  bool verify = false;
  bool printDiff = false;
  double relativeTolerance = 1e-4;
  double absoluteTolerance = 1e-6;

  std::vector<std::string> inputs;
  std::string inputDir;
  std::string outputDir;
  std::string labels;
  std::vector<float> mean;
  std::vector<float> deviation;
  std::uint64_t seed = 0;
  int threads = 1;
  int repeat = 1;
  bool keepState = false;
  bool profile = false;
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

}  // namespace passlens::app
