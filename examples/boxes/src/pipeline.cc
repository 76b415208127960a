// The steps before and after the detector. The ensemble `boxes` connects them.
#include <triton_pipeline/pipeline.h>

#include <algorithm>

#include "network.h"
#include "picture.h"

namespace {

// The detector is batched, so its tensors have a first dim: here, of one image.
struct Encoded {
  tp::Input<tp::Bytes> jpeg{"JPEG"};
};

struct Decoded {
  tp::Output<float, 1, 3, kSide, kSide> image{"IMAGE"};
  tp::Output<float, 2> size{"SIZE"};  // width and height, as sent
};

class Preprocess : public tp::Pipeline<Encoded, Decoded> {
 public:
  void runPipeline(const Encoded& in, Decoded& out) override
  {
    const Picture picture = decoder_.decode(in.jpeg(), maxPixels_);
    letterbox(picture, out.image.allocate().slice(0));
    out.size.assign(std::array{picture.extent(1), picture.extent(0)});
  }

 private:
  JpegDecoder decoder_;
  std::int64_t maxPixels_ = context().parameter<std::int64_t>("max_pixels");
};

constexpr auto M = tp::Dim<'M'>;

struct Proposed {
  tp::Input<float, 1, -1, 6> candidates{"CANDIDATES"};
  tp::Input<float, 2> size{"SIZE"};
};

// By falling score.
struct Found {
  tp::Output<float, M, 4> boxes{"BOXES"};
  tp::Output<float, M> scores{"SCORES"};
  tp::Output<std::int32_t, M> classes{"CLASSES"};
};

float area(const Box& box)
{
  return std::max(box.right - box.left, 0.0F) *
         std::max(box.bottom - box.top, 0.0F);
}

Box intersection(const Box& a, const Box& b)
{
  return {
      std::max(a.left, b.left), std::max(a.top, b.top),
      std::min(a.right, b.right), std::min(a.bottom, b.bottom)};
}

float overlap(const Box& a, const Box& b)
{
  const float shared = area(intersection(a, b));
  return shared / (area(a) + area(b) - shared);
}

class Postprocess : public tp::Pipeline<Proposed, Found> {
 public:
  void runPipeline(const Proposed& in, Found& out) override
  {
    const Box whole{0, 0, in.size(0), in.size(1)};
    const float scale = std::max(whole.right, whole.bottom) / kSide;
    auto boxes = out.boxes.appender();
    auto scores = out.scores.appender();
    auto classes = out.classes.appender();
    for (const auto& [box, score, kind] :
         best(in.candidates.rows<Candidate>())) {
      const Box scaled{
          box.left * scale, box.top * scale, box.right * scale,
          box.bottom * scale};
      boxes.push_back(intersection(scaled, whole));
      scores.push_back(score);
      classes.push_back(kind);
    }
  }

 private:
  // Non-maximum suppression: a box gives way to a better one of its class.
  std::vector<Candidate> best(tp::View<const Candidate, 2> candidates) const
  {
    std::vector<Candidate> likely;
    std::copy_if(
        candidates.begin(), candidates.end(), std::back_inserter(likely),
        [this](const Candidate& each) { return each.score >= minScore_; });
    std::stable_sort(
        likely.begin(), likely.end(),
        [](const Candidate& a, const Candidate& b) {
          return a.score > b.score;
        });
    std::vector<Candidate> kept;
    for (const Candidate& next : likely) {
      const auto hides = [&](const Candidate& better) {
        return better.kind == next.kind &&
               overlap(better.box, next.box) > maxOverlap_;
      };
      if (std::none_of(kept.begin(), kept.end(), hides)) {
        kept.push_back(next);
      }
    }
    return kept;
  }

  float minScore_ = context().parameter<float>("min_score");
  float maxOverlap_ = context().parameter<float>("max_overlap");
};

}  // namespace

TRITON_PIPELINE(Preprocess)
TRITON_PIPELINE(Postprocess)
