#include "hosts/triton/spans.h"

#include <algorithm>

namespace triton_pipeline::detail {

void Spans::add(std::string_view stage, std::uint64_t start, std::uint64_t end)
{
  constexpr std::size_t kMost = 1000;
  if (spans_.size() < kMost) {
    // Triton writes a name into its JSON as it comes.
    std::string name = asOneLine(stage.empty() ? "_" : stage);
    std::replace_if(
        name.begin(), name.end(),
        [](char letter) { return letter == '"' || letter == '\\'; }, '_');
    spans_.push_back({std::move(name), start, end});
  }
}

// Triton ends the span that began last, whatever the name. So one that only
// overlaps another is reported after that one's end.
void Spans::report(TRITONSERVER_InferenceTrace* trace) noexcept
{
  std::vector<Span> spans = std::exchange(spans_, {});
  std::sort(spans.begin(), spans.end(), [](const Span& a, const Span& b) {
    return a.start != b.start ? a.start < b.start : a.end > b.end;
  });
  const auto mark =
      [trace](std::uint64_t time, const Span& span, const char* ending) {
        succeeded(TRITONSERVER_InferenceTraceReportActivity(
            trace, time, FixedText({span.name, ending}).c_str()));
      };
  // The spans that are open gather at the front.
  auto open = spans.begin();
  const auto endUntil = [&](std::uint64_t time) {
    for (; open != spans.begin() && std::prev(open)->end < time; --open) {
      mark(std::prev(open)->end, *std::prev(open), "_END");
    }
  };
  for (Span& span : spans) {
    endUntil(span.end);
    mark(span.start, span, "_START");
    std::swap(*open++, span);
  }
  endUntil(UINT64_MAX);
}

}  // namespace triton_pipeline::detail
