#include "handler/worker/checkpoint.h"

#include <sys/mman.h>

#include "epitaph/v1/report.pb.h"

namespace epitaph {

UniqueFd write_checkpoint(const v1::Report& report) {
  UniqueFd file(memfd_create("epitaph-checkpoint", MFD_CLOEXEC));
  return file && report.SerializeToFileDescriptor(file.get()) ? std::move(file) : UniqueFd();
}

bool read_checkpoint(int file, v1::Report& report) {
  const bool read = lseek(file, 0, SEEK_SET) == 0 && report.ParseFromFileDescriptor(file);
  if (!read) report.Clear();
  return read;
}

}  // namespace epitaph
