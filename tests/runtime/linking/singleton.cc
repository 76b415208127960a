// Sets a shared library's singleton, and asks the library what it sees.
#include <triton_pipeline/pipeline.h>

#include "field.h"

class SetField : public triton_pipeline::BaseCustomBackend {
 public:
  std::vector<int> runPipeline(std::vector<int> inputs) override
  {
    Field::get().tesla = inputs.at(0);
    return {teslaInTheLibrary()};
  }
};

TRITON_PIPELINE(SetField)
