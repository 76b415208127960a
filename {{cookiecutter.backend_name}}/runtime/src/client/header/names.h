// C++ names for tensors and models, whose own names may be any text.
#pragma once

#include <set>
#include <string>

namespace triton_pipeline::detail {

// Each gives a name that is not in `taken`, and adds it.

// "JET_INDEX" and "jet.index" become jetIndex.
std::string memberName(std::string_view tensor, std::set<std::string>& taken);

// "jet-tagger" becomes jet_tagger.
std::string namespaceName(std::string_view model, std::set<std::string>& taken);

// A string literal with exactly these bytes.
std::string literalOf(std::string_view text);

}  // namespace triton_pipeline::detail
