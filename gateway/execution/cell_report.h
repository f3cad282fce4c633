// Turns what one cell prints, shows and saves into its result, with the user's secrets masked.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "executor/output_buffer.h"
#include "executor/session.h"
#include "gateway/execution/code_runner.h"
#include "gateway/execution/secrets/masking.h"

namespace sandgate::execution {

std::vector<FileInfo> describe_files(const std::vector<executor::WorkspaceFile>& files,
                                     const std::vector<Secret>& secrets);

// `secrets` and `observer` must outlive it.
class CellReport {
 public:
  CellReport(const std::vector<Secret>& secrets, std::size_t kept_bytes,
             const ExecutionObserver& observer);
  CellReport(const CellReport&) = delete;
  CellReport& operator=(const CellReport&) = delete;

  // For Session::run().
  executor::RunObserver listener();
  // What was not saved shows in the result. False if the server is to blame for that.
  bool finish(const executor::CellResult& cell);
  void add_note(std::string_view note) { stderr_.add_note(patterns_.mask(note)); }
  [[nodiscard]] ExecutionStatus status() const { return result_.status; }
  // Without its cost. Call it last.
  ExecutionResult take_result();

 private:
  // One stream. It is masked before it is cut, so that no cut can split a secret.
  class Output {
   public:
    Output(OutputStream stream, const SecretPatterns& secrets, std::size_t kept_bytes,
           const ExecutionObserver& observer)
        : stream_(stream), masker_(secrets), kept_(kept_bytes), observer_(&observer) {}

    void append(std::string_view bytes) { pass_on(masker_.feed(bytes), false); }
    void finish(bool was_cut_off) { pass_on(masker_.finish(was_cut_off), true); }
    void add_note(std::string_view note);
    [[nodiscard]] const executor::OutputBuffer& kept() const { return kept_; }

   private:
    void pass_on(std::string_view masked, bool is_last);

    OutputStream stream_;
    Masker masker_;
    executor::OutputBuffer kept_;
    const ExecutionObserver* observer_;
    std::string unsent_;
    bool is_mid_line_ = false;
  };

  void add_result(RichResult result);
  void mask_texts(Json& value) const;
  bool note_failure_to_save(const Error& error);
  void note_what_was_refused(const executor::SavedChanges& saved);
  void fail_with(ExecutionStatus status);

  const std::vector<Secret>& secrets_;
  const ExecutionObserver& observer_;
  SecretPatterns patterns_;
  Output stdout_;
  Output stderr_;
  std::size_t result_bytes_ = 0;
  bool has_dropped_results_ = false;
  ExecutionResult result_;
};

}  // namespace sandgate::execution
