#include <other.pb.h>  // the build writes it

std::string nameOfOtherRequest()
{
  return std::string(inference::ModelInferRequest().GetTypeName());
}
