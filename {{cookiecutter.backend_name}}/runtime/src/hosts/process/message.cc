#include "hosts/process/message.h"

#include "core/failure.h"
#include "tensor/tensors.h"

namespace triton_pipeline::detail {

Writer& Writer::begin(Say kind, bool wantsReply)
{
  const MessageHeader header{
      0, static_cast<std::uint32_t>(kind), wantsReply ? 1U : 0U};
  start_ = bytes_.size();
  bytes_.append(reinterpret_cast<const char*>(&header), sizeof(header));
  return *this;
}

void Writer::clear() noexcept
{
  bytes_.clear();
  if (bytes_.capacity() > Buffer::kAlwaysKept) {
    std::string().swap(bytes_);
  }
}

void Writer::add(std::string_view text)
{
  add(text.size());
  bytes_ += text;
}

void Writer::add(const Shape& shape)
{
  add(shape.rank());
  for (const std::int64_t extent : shape) {
    add(extent);
  }
}

void Writer::add(const Parameter& parameter)
{
  put(parameter.kind(), parameter.key(), parameter.text());
}

void Writer::add(const Label& label)
{
  put(label.name, label.value);
}

void Writer::add(const SequenceId& id)
{
  put(id.number(), id.text());
}

void Writer::add(const Tensor& tensor)
{
  put(tensor.name(), tensor.type(), tensor.shape(),
      std::string_view(
          static_cast<const char*>(tensor.data()), tensor.bytes()));
}

void Writer::add(const TensorSpec& spec)
{
  put(spec.name, spec.type, spec.dims, spec.batched, spec.optional,
      spec.onDevice, spec.dimNames);
}

void Writer::add(const std::exception_ptr& error)
{
  add(error != nullptr);
  if (error) {
    const Failure failure(error);
    put(failure.code(), std::string_view(failure.message()));
  }
}

std::string_view Reader::take(std::size_t size)
{
  requireSense(size <= rest_.size(), "a message that is cut short");
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

Shape Reader::shape()
{
  const std::uint64_t rank = count();
  requireSense(rank <= kMaxRank, "too many dims");
  Shape shape;
  while (shape.rank() < rank) {
    shape.append(number<std::int64_t>());
  }
  return shape;
}

Parameter Reader::parameter()
{
  using Kind = Parameter::Kind;
  const Kind type = choice(Kind::String, Kind::Double);
  const std::string_view key = text();
  Parameter read(key, string());
  const auto retype = [&] {
    if (type == Kind::Integer) {
      read = read.text()[0] == '-' ? Parameter(key, read.as<std::int64_t>())
                                   : Parameter(key, read.as<std::uint64_t>());
    } else if (type != Kind::String) {
      read = type == Kind::Bool ? Parameter(key, read.as<bool>())
                                : Parameter(key, read.as<double>());
    }
  };
  requireSense(!attempt(retype), "a parameter that is not of its kind");
  return read;
}

Parameters Reader::parameters()
{
  return list([this] { return parameter(); });
}

Labels Reader::labels()
{
  return list([this] { return Label{string(), string()}; });
}

SequenceId Reader::sequenceId()
{
  const std::uint64_t whole = count();
  const std::string_view name = text();
  return name.empty() ? SequenceId(whole) : SequenceId(std::string(name));
}

Tensors Reader::tensors()
{
  return list([this] {
    const std::string_view name = text();
    const DataType type = dataType();
    const Shape extents = shape();
    const std::string_view bytes = text();
    const auto block = std::make_shared<const Block>(bytes.size(), Place());
    bytes.copy(block->memory().bytes(), bytes.size());
    return tensorIn(block, name, type, extents);
  });
}

std::vector<TensorSpec> Reader::specs()
{
  return list([this] {
    TensorSpec spec{string(), dataType(), shape(), flag(),
                    flag(),   flag(),     string()};
    const std::string& names = spec.dimNames;
    const auto isName = [](char name) {
      return name == kUnnamed || isNamed(kNamedDims - name);
    };
    requireSense(
        (names.empty() || names.size() == spec.dims.rank()) &&
            std::all_of(names.begin(), names.end(), isName),
        "names that are not those of dims");
    return spec;
  });
}

std::exception_ptr Reader::error()
{
  if (!flag()) {
    return nullptr;
  }
  const ErrorCode code = choice(ErrorCode::Unknown, ErrorCode::Cancelled);
  return code == ErrorCode::InvalidArgument
             ? std::make_exception_ptr(InvalidArgument(string()))
             : std::make_exception_ptr(Error(code, string()));
}

}  // namespace triton_pipeline::detail
