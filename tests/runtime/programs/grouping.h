// For test_grouping_property.py: a pipeline for any batched signature with the
// inputs a and b and the outputs y and z, and random groupings of its requests.
#pragma once

#include <triton_pipeline/pipeline.h>
#include <triton_pipeline/runner.h>

#include <cstdio>
#include <random>

namespace tp = triton_pipeline;

inline int answered = 0;
inline int refused = 0;
inline int joined = 0;

template <typename T>
T elementFor(std::size_t number)
{
  if constexpr (std::is_same_v<T, std::string>) {
    return std::to_string(number % 100);
  } else if constexpr (std::is_same_v<T, bool>) {
    return number % 2 == 1;
  } else {
    return static_cast<T>(static_cast<float>(number % 100));
  }
}

template <typename Input>
std::size_t digest(const Input& input, std::size_t row)
{
  std::size_t sum = 7;
  const std::size_t each = input.empty() ? 0 : input.size() / input.extent(0);
  for (std::size_t i = row * each; i < (row + 1) * each; ++i) {
    if constexpr (
        std::is_same_v<typename Input::value_type, std::string_view>) {
      sum = 31 * sum + std::stoul(std::string(input[i]));
    } else {
      sum = 31 * sum + static_cast<std::size_t>(static_cast<float>(input[i]));
    }
  }
  return sum;
}

// The request parameter `style` says how an open extent is found: from the
// request ("fixed"), or from the data, by allocate or by a flat assign.
template <typename In, typename Out>
class RowByRow : public tp::Pipeline<In, Out> {
  void runPipeline(const In& in, Out& out) override
  {
    const tp::Request call = this->request();
    std::vector<std::size_t> rows;
    for (std::size_t row = 0; row < in.a.extent(0); ++row) {
      rows.push_back(
          digest(in.a, row) + digest(in.b, row) * call.parameter("scale", 1U));
      if (rows.back() % 13 == 0) {
        throw tp::InvalidArgument("unlucky " + std::to_string(rows.back()));
      }
    }
    joined += rows.size() > call.parameter<std::size_t>("most_rows") ? 1 : 0;
    write(out.y, rows, call.parameter<std::string>("style"));
    write(out.z, rows, "fixed");
  }

  template <typename T, std::int64_t... Dims>
  static void write(
      tp::Output<T, tp::Batch, Dims...>& output,
      const std::vector<std::size_t>& rows, const std::string& style)
  {
    using Element = typename tp::Output<T, tp::Batch, Dims...>::value_type;
    constexpr std::size_t kOpen = (0U + ... + (Dims == -1 ? 1U : 0U));
    constexpr std::size_t kFixed = (1U * ... * (Dims == -1 ? 1U : Dims));
    if constexpr (kOpen <= 1) {
      if (style == "flat") {
        std::vector<Element> found;
        for (const std::size_t row : rows) {
          found.insert(
              found.end(), (kOpen == 1 ? row % 3 : 1) * kFixed,
              elementFor<Element>(row));
        }
        output.assign(found);
        return;
      }
    }
    const std::size_t extent = style == "fixed" ? 2 : rows[0] % 3;
    const auto view = [&] {
      if constexpr (kOpen == 0) {
        return output.allocate();
      } else if constexpr (kOpen == 1) {
        return output.allocate(extent);
      } else {
        return output.allocate(extent, 1);
      }
    }();
    for (std::size_t i = 0; i < view.size(); ++i) {
      const std::size_t each = view.size() / rows.size();
      view[i] = elementFor<Element>(rows[i / each] + i % each);
    }
  }
};

using Random = std::mt19937;

template <typename Input>
tp::Tensor randomTensor(const Input& input, std::size_t rows, Random& random)
{
  using Read = typename Input::value_type;
  using Element = std::conditional_t<
      std::is_same_v<Read, std::string_view>, std::string, Read>;
  tp::Shape shape{rows};
  std::size_t count = rows;
  const std::int64_t open = random() % 4 == 0 ? 0 : 2;
  for (const std::int64_t dim : input.spec().dims) {
    shape.append(dim == -1 ? open : dim);
    count *= static_cast<std::size_t>(shape[shape.rank() - 1]);
  }
  if (shape.rank() == 1) {
    shape.append(1);
  }
  std::vector<Element> values;
  while (values.size() < count) {
    values.push_back(elementFor<Element>(random()));
  }
  return {input.name(), values, shape};
}

template <typename In>
tp::Runner::Submission randomRequest(const char* style, Random& random)
{
  const In declared;
  const std::size_t rows = 1 + random() % 2;
  tp::Runner::Submission request{{randomTensor(declared.a, rows, random)}};
  if (random() % 4 > 0) {
    request.inputs.push_back(randomTensor(declared.b, rows, random));
  }
  request.options.parameters = {{"style", style}, {"most_rows", 2}};
  const tp::Parameters extras = {{"scale", 1}, {"scale", 5}, {"unread", 1}};
  for (std::size_t n = random() % 2 * 2; n > 0; --n) {
    request.options.parameters.push_back(extras[random() % extras.size()]);
  }
  if (random() % 4 == 0) {
    request.options.outputs = {random() % 2 == 0 ? "y" : "z"};
  }
  return request;
}

inline std::string outcomeOf(std::future<tp::Result> future)
{
  std::string text;
  try {
    const tp::Result result = future.get();
    for (const char* name : {"y", "z"}) {
      if (result.has(name)) {
        const tp::Tensor& tensor = result.tensor(name);
        text += name + tensor.shape().str();
        text.append(static_cast<const char*>(tensor.data()), tensor.bytes());
      }
    }
    ++answered;
  } catch (const tp::Error& error) {
    text = error.what();
    ++refused;
  }
  return text;
}

template <typename In>
void check(const char* pipeline, unsigned seed, int groupings)
{
  Random random(seed);
  for (int round = 0; round < groupings; ++round) {
    tp::RunnerOptions options;
    options.pipeline = pipeline;
    const char* styles[] = {"fixed", "flat", "data"};
    const std::size_t style = random() % 3;
    // Taking an extent from the first row is a promise broken, once opted in.
    if (style < 2 && random() % 4 != 0) {
      options.parameters = {{"join_requests", true}};
    }
    std::vector<tp::Runner::Submission> requests;
    for (std::size_t n = 2 + random() % 7; n > 0; --n) {
      requests.push_back(randomRequest<In>(styles[style], random));
    }
    tp::Runner runner(options);
    auto together = runner.runTogether(requests);
    for (std::size_t i = 0; i < requests.size(); ++i) {
      if (outcomeOf(std::move(together[i])) !=
          outcomeOf(std::move(runner.runTogether({requests[i]})[0]))) {
        throw tp::Error(
            std::string(pipeline) + ": round " + std::to_string(round) +
            ", request " + std::to_string(i) +
            " differs from its answer alone");
      }
    }
  }
}

inline void report()
{
  std::printf("%d %d %d\n", answered, refused, joined);
}
