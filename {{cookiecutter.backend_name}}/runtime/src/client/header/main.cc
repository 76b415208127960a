// A step of the build: writes <NAME/client.h> from what
// `run_pipeline --describe-models` or `dev client` says of the models.
#include <cstdio>

#include "client/header/names.h"
#include "core/failure.h"
#include "core/files.h"
#include "core/json.h"
#include "core/types.h"

namespace triton_pipeline::detail {
namespace {

// The source of one struct, and of the list of its members.
struct Side {
  std::string members;
  std::string addresses;
};

Side sideOf(const Json& tensors, const char* kind, bool batched)
{
  Side side;
  std::set<std::string> taken;
  for (const Json& tensor : tensors.items()) {
    const std::string& name = tensor["name"].text();
    const auto type = typeNamed(tensor["data_type"].text(), &TypeInfo::config);
    if (!type) {
      raise({"tensor \"", name, "\" has an unknown data_type"});
    }
    std::string arguments =
        concat({infoOf(*type).cpp, batched ? ", tp::Batch" : ""});
    for (const Json& dim : tensor["dims"].items()) {
      arguments += concat({", ", dim.integer()});
    }
    const std::string member = memberName(name, taken);
    side.members += concat(
        {"  tp::", kind, "<", arguments, "> ", member, "{", literalOf(name),
         "};", tensor["optional"].isTrue() ? "  // optional\n" : "\n"});
    addToList(side.addresses, {"&each.", member});
  }
  return side;
}

std::string sourceOf(const Json& model, const std::string& space)
{
  const bool batched = model["batched"].isTrue();
  const Side in = sideOf(model["inputs"], "ClientInput", batched);
  const Side out = sideOf(model["outputs"], "ClientOutput", batched);
  // clang-format off
  return concat({
      "\nnamespace ", space, " {\n\n"
      "namespace tp = ::triton_pipeline;\n\n"
      "struct Inputs {\n", in.members, "};\n\n"
      "// As a tp::Result, it also has the response's parameters.\n"
      "struct Outputs : tp::Result {\n", out.members, "};\n\n"
      "struct Declaration {\n"
      "  using Inputs = ::", space, "::Inputs;\n"
      "  using Outputs = ::", space, "::Outputs;\n"
      "  static constexpr const char* kName = ", literalOf(model["name"].text()), ";\n\n"
      "  static std::vector<const tp::detail::ClientTensor*> members([[maybe_unused]] const Inputs& each)\n"
      "  {\n    return {", in.addresses, "};\n  }\n"
      "  static std::vector<tp::detail::ClientTensor*> members([[maybe_unused]] Outputs& each)\n"
      "  {\n    return {", out.addresses, "};\n  }\n"
      "};\n\n"
      "using Model = tp::TypedModel<Declaration>;\n"
      "using Future = tp::TypedFuture<Declaration>;\n\n"
      "}  // namespace ", space, "\n"});
  // clang-format on
}

// The only model, or the one called `name`, is in the namespace itself.
std::string headerOf(const Json& description, const std::string& name)
{
  if (description["format"].integer() != 1) {
    raise({"it has a format that this runtime does not read; update runtime/"});
  }
  std::string header =
      "// The build writes this file; do not edit it.\n#pragma "
      "once\n\n#include <triton_pipeline/typed_model.h>\n";
  std::set<std::string> none;
  const std::string outer = namespaceName(name, none);
  std::set<std::string> taken = {
      "Declaration", "Future", "Inputs", "Model", "Outputs"};
  const std::vector<Json>& models = description["models"].items();
  for (const Json& model : models) {
    const std::string& own = model["name"].text();
    header += sourceOf(
        model, models.size() == 1 || own == name
                   ? outer
                   : concat({outer, "::", namespaceName(own, taken)}));
  }
  return header;
}

}  // namespace
}  // namespace triton_pipeline::detail

int main(int count, char** words)
{
  using namespace triton_pipeline::detail;
  if (count != 4) {
    std::fputs("usage: write_client_header NAME MODELS.json HEADER\n", stderr);
    return 2;
  }
  const std::exception_ptr error = attempt([words] {
    writeFile(words[3], headerOf(Json::parse(readFile(words[2])), words[1]));
  });
  if (error) {
    std::fprintf(stderr, "error: %s: %s\n", words[2], Failure(error).message());
  }
  return error ? 1 : 0;
}
