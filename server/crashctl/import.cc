// crashctl import
#include "epitaph/v1/ingest.pb.h"
#include "schema/render/names.h"
#include "schema/text/text.h"
#include "server/crashctl/commands.h"
#include "server/crashctl/files.h"
#include "server/crashctl/output.h"
#include "server/crashctl/session.h"

namespace epitaph {
namespace {

constexpr size_t kBatchReports = 200;
constexpr size_t kBatchBytes = 8 << 20;

// In a directory, other files are passed over.
bool is_named_like_a_crash(std::string_view path) {
  const std::string name = lower_case(file_name(path));
  return name.ends_with(".report") || name.ends_with(".log") || name.find("hs_err") != name.npos;
}

class Import {
 public:
  Import(Session& session, const Arguments& arguments) : session_(session), arguments_(arguments) {}

  Result<> run() {
    const auto files = find_files(arguments_.words);
    for (size_t done = 0; done < files.size(); ++done) {
      load(files[done]);
      if (reports_.size() >= kBatchReports || bytes_ >= kBatchBytes || done + 1 == files.size()) {
        if (auto sent = send(); !sent) return sent;
      }
      progress_.show(done + 1, files.size());
    }
    progress_.clear();
    std::string summary = "Imported " + counted(added_, "report");
    if (known_) summary += fmt::format("; {} already there", known_);
    if (passed_over_)
      summary += fmt::format("; passed over {}", counted(passed_over_, "other file"));
    print_line(summary);
    if (bad_) return failure("{} could not be imported", counted(bad_, "file"));
    if (added_ + known_ == 0) return failure("found no report file and no hs_err log");
    return {};
  }

 private:
  void load(const FoundFile& file) {
    auto loaded = load_reports(file.path);
    if (!loaded) {
      const bool other =
          loaded.error().system_code == ENOMSG && !file.named && !is_named_like_a_crash(file.path);
      progress_.clear();
      warn(other ? "passing over " + file.path : loaded.error().message);
      ++(other ? passed_over_ : bad_);
      return;
    }
    for (v1::Report& report : *loaded) {
      if (!arguments_.service.empty()) report.set_service(valid_utf8(arguments_.service));
      if (!arguments_.release.empty()) report.set_release(valid_utf8(arguments_.release));
      bytes_ += report.ByteSizeLong();
      reports_.push_back(std::move(report));
      paths_.push_back(file.path);
    }
  }

  Result<> send() {
    const auto results = session_.upload(reports_);
    if (!results) return results.error();
    for (size_t i = 0; i < results->size(); ++i) {
      const v1::UploadResponse& result = (*results)[i];
      if (result.outcome() == v1::UploadResponse::REJECTED) {
        progress_.clear();
        warn(paths_[i] + ": " + result.rejection());
        ++bad_;
      } else {
        ++(result.outcome() == v1::UploadResponse::STORED ? added_ : known_);
      }
    }
    reports_.clear();
    paths_.clear();
    bytes_ = 0;
    return {};
  }

  Session& session_;
  const Arguments& arguments_;
  Progress progress_{"files"};
  std::vector<v1::Report> reports_;
  std::vector<std::string> paths_;
  size_t bytes_ = 0;
  uint64_t added_ = 0;
  uint64_t known_ = 0;
  uint64_t passed_over_ = 0;
  uint64_t bad_ = 0;
};

}  // namespace

Result<> import_files(Session& session, const Arguments& arguments) {
  return Import(session, arguments).run();
}

}  // namespace epitaph
