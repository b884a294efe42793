#pragma once

#include <map>

#include "core/tensor/Tensor.h"

namespace passlens::test {

struct SweepCase {
  Bytes model;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

/// The cases of one archive that scripts/sweep made, by name.
std::map<std::string, SweepCase> readCases(const std::string& path);

}  // namespace passlens::test
