#include "hosts/triton/builds.h"

#include <fcntl.h>

#include <algorithm>

#include "core/descriptor.h"

namespace triton_pipeline::detail {
namespace {

// What the file does not have stays as it is.
void readAt(int file, std::uint64_t offset, void* to, std::size_t size)
{
  [[maybe_unused]] const ssize_t got =
      pread(file, to, size, static_cast<off_t>(offset));
}

std::string notesInFile(int file)
{
  constexpr std::size_t kMostBytes = 65536;
  std::string notes;
  Elf64_Ehdr header{};
  readAt(file, 0, &header, sizeof(header));
  for (std::size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    readAt(
        file, header.e_phoff + i * sizeof(segment), &segment, sizeof(segment));
    if (segment.p_type == PT_NOTE && segment.p_filesz <= kMostBytes) {
      std::string bytes(segment.p_filesz, '\0');
      readAt(file, segment.p_offset, bytes.data(), bytes.size());
      notes += bytes;
    }
  }
  return notes;
}

}  // namespace

bool isBuildOf(const dl_phdr_info& loaded, const std::string& path)
{
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.number() < 0) {
    return true;  // a download that Triton has deleted again
  }
  const std::string notes = notesInFile(file.number());
  const auto isInFile = [&](const Elf64_Phdr& segment) {
    const Elf64_Addr address = loaded.dlpi_addr + segment.p_vaddr;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives a number
    const auto* mapped = reinterpret_cast<const char*>(address);
    return segment.p_type != PT_NOTE ||
           notes.find(mapped, 0, segment.p_filesz) != std::string::npos;
  };
  return std::all_of(
      loaded.dlpi_phdr, loaded.dlpi_phdr + loaded.dlpi_phnum, isInFile);
}

std::string inHex(std::string_view bytes)
{
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) {
    text += {kDigits[byte / 16], kDigits[byte % 16]};
  }
  return text;
}

std::string buildIdOf(int file)
{
  // The note's size, its type and its owner. cmake/worker_stamp.cmake reads it
  // too.
  constexpr std::string_view kHeader("\x14\0\0\0\3\0\0\0GNU\0", 12);
  const std::string notes = notesInFile(file);
  const std::size_t at = notes.find(kHeader);
  return at == std::string::npos ? "" : notes.substr(at + kHeader.size(), 20);
}

}  // namespace triton_pipeline::detail
