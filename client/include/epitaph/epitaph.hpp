// C++17 wrappers over epitaph.h, which states the limits and what is safe where.
#ifndef EPITAPH_EPITAPH_HPP
#define EPITAPH_EPITAPH_HPP

#include <epitaph/epitaph.h>

#include <cstdarg>
#include <cstddef>
#include <string_view>
#include <utility>

namespace epitaph {

// Where a callback writes its blob.
class Output {
 public:
  explicit Output(epitaph_output* out) : out_(out) {}

  __attribute__((format(printf, 2, 3))) void print(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    epitaph_vprint(out_, format, arguments);
    va_end(arguments);
  }
  void write(const void* bytes, std::size_t size) { epitaph_write(out_, bytes, size); }
  void write(std::string_view text) { write(text.data(), text.size()); }

 private:
  epitaph_output* out_;
};

namespace detail {

// The client holds the address of these, or a token that is good once.
struct Pinned {
  Pinned() = default;
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
};

template <typename Describe>
void call(epitaph_output* raw, void* describe) {
  Output out(raw);
  (*static_cast<Describe*>(describe))(out);
}

}  // namespace detail

// Runs `describe(Output&)` if this thread crashes or takes a snapshot while the mark is in scope.
template <typename Describe>
class CallbackMark : detail::Pinned {
 public:
  [[nodiscard]] CallbackMark(const char* name, Describe describe) : describe_(std::move(describe)) {
    epitaph_mark_push(&mark_, name, detail::call<Describe>, &describe_);
  }
  ~CallbackMark() { epitaph_mark_pop(&mark_); }

 private:
  Describe describe_;
  epitaph_mark mark_;
};

// Like CallbackMark, for a crash or a snapshot on any thread.
template <typename Describe>
class ProcessCallback : detail::Pinned {
 public:
  [[nodiscard]] ProcessCallback(const char* name, Describe describe)
      : describe_(std::move(describe)),
        added_(epitaph_callback_add(&mark_, name, detail::call<Describe>, &describe_) == 0) {}
  ~ProcessCallback() { epitaph_callback_remove(&mark_); }

  // False when there was no room for it.
  explicit operator bool() const { return added_; }

 private:
  Describe describe_;
  epitaph_mark mark_{};
  bool added_;
};

// A handle to one of the process's annotations.
class Annotation {
 public:
  explicit Annotation(const char* key) : handle_(epitaph_annotation_find(key)) {}

  void set(std::string_view value) const {
    epitaph_annotation_set(handle_, value.empty() ? "" : value.data(), value.size());
  }
  void remove() const { epitaph_annotation_set(handle_, nullptr, 0); }

 private:
  epitaph_annotation* handle_;
};

// Annotates this thread while it is in scope.
class ScopedAnnotation : detail::Pinned {
 public:
  [[nodiscard]] ScopedAnnotation(const char* key, const char* value)
      : token_(epitaph_annotation_push(key, value)) {}
  ~ScopedAnnotation() { epitaph_annotation_pop(token_); }

 private:
  epitaph_token token_;
};

// Has the handler copy this memory into each report while it is in scope.
class MemoryRange : detail::Pinned {
 public:
  [[nodiscard]] MemoryRange(const char* name, const void* address, std::size_t size)
      : token_(epitaph_range_add(name, address, size)) {}
  ~MemoryRange() { epitaph_range_remove(token_); }

 private:
  epitaph_token token_;
};

}  // namespace epitaph

#endif
