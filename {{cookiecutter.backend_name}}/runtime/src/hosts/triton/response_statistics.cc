#include "hosts/triton/response_statistics.h"

namespace triton_pipeline::detail {

void reportResponse(
    TRITONBACKEND_ModelInstance* instance, TRITONBACKEND_Request* request,
    ResponseTiming timing, TRITONSERVER_Error* failure) noexcept
{
  using Statistics = TRITONBACKEND_ModelInstanceResponseStatistics;
  if (timing.start == 0 ||
      TRITONBACKEND_ModelInstanceResponseStatisticsNew == nullptr) {
    return;
  }
  const auto report = [&] {
    const FactoryHandle factory = factoryOf(request);
    Statistics* made = nullptr;
    check(TRITONBACKEND_ModelInstanceResponseStatisticsNew(&made));
    const Handle<
        Statistics, TRITONBACKEND_ModelInstanceResponseStatisticsDelete>
        owned(made);
    check(TRITONBACKEND_ModelInstanceResponseStatisticsSetModelInstance(
        made, instance));
    check(TRITONBACKEND_ModelInstanceResponseStatisticsSetResponseFactory(
        made, factory.get()));
    check(TRITONBACKEND_ModelInstanceResponseStatisticsSetResponseStart(
        made, timing.start));
    check(TRITONBACKEND_ModelInstanceResponseStatisticsSetComputeOutputStart(
        made, timing.firstWrite));
    check(TRITONBACKEND_ModelInstanceResponseStatisticsSetResponseEnd(
        made, nowNs()));
    check(TRITONBACKEND_ModelInstanceResponseStatisticsSetError(made, failure));
    check(TRITONBACKEND_ModelInstanceReportResponseStatistics(made));
  };
  logged(guarded(report), "reporting a response's statistics");
}

}  // namespace triton_pipeline::detail
