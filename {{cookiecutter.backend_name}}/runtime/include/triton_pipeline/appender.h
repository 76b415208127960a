// Writes an output row by row, where the count is not known in advance.
#pragma once

#include <type_traits>

namespace triton_pipeline {

// After send() it starts the next response.
template <typename Output>
class Appender {
 public:
  // Stands for a row of any type, since std::back_inserter converts each to
  // this.
  class value_type {
   public:
    template <typename Row>
    value_type(const Row& row)
        : row_(&row), add_([](Output& output, const void* erased) {
            output.addRow(*static_cast<const Row*>(erased));
          })
    {
    }

   private:
    const void* row_;
    void (*add_)(Output&, const void*);
    friend Appender;
  };

  explicit Appender(Output& output) : output_(&output) { output.makeRoom(0); }

  // Takes a row, a string, or numbers, which it converts.
  template <typename Row = typename Output::BracedRow>
  void push_back(const Row& row) const
  {
    if constexpr (std::is_same_v<Row, value_type>) {
      row.add_(*output_, row.row_);
    } else {
      output_->addRow(row);
    }
  }

 private:
  Output* output_;
};

}  // namespace triton_pipeline
