#include "hosts/local/outcome.h"

#include "core/failure.h"
#include "core/text.h"
#include "hosts/local/local_exchange.h"
#include "hosts/local/samples.h"

namespace triton_pipeline::detail {

std::vector<Result> Outcome::take()
{
  if (error) {
    throwAsError(error);
  }
  return std::move(results);
}

std::string Outcome::summary() const
{
  return error ? concat({"the error \"", Failure(error).message(), "\""})
               : concat({results.size(), " response(s)"});
}

std::string differenceOf(
    const Outcome& got, const Outcome& expected, double tolerance)
{
  if (got.summary() != expected.summary()) {
    return concat(
        {"it gets ", got.summary(), " in place of ", expected.summary()});
  }
  std::string found;
  const std::size_t count =
      std::min(got.results.size(), expected.results.size());
  for (std::size_t i = 0; i < count && found.empty(); ++i) {
    found = firstDifference(got.results[i], expected.results[i], tolerance);
  }
  return found;
}

}  // namespace triton_pipeline::detail
