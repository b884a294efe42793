// For code that treats Inputs and Outputs alike.
#pragma once

#include "core/ir/Model.h"

namespace passlens::passes {

template <class Claim>
constexpr bool kIsInput = std::is_same_v<Claim, Input>;

template <class Claim>
constexpr std::string_view kClaimWord = kIsInput<Claim> ? "input" : "output";

/// The `inputs` or the `outputs` of an Outline or a Signature.
template <class Claim, class Owner>
auto& claimsOf(Owner& owner) {
  if constexpr (kIsInput<Claim>) {
    return owner.inputs;
  } else {
    return owner.outputs;
  }
}

/// What a caller knows it by: its name in a signature, or else its tensor's, or else its label.
template <class Claim>
std::string callersName(const Model& model, ModuleId module, Id<Claim> claim) {
  for (const Signature& signature : model.info().signatures) {
    for (const auto& entry : claimsOf<Claim>(signature)) {
      if (signature.module == module && entry.arg == claim) return entry.name;
    }
  }
  const std::string& name = model[module][claim].name;
  return name.empty() ? label(claim) : name;
}

}  // namespace passlens::passes
