#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "epitaph/v1/report.pb.h"
#include "schema/render/render.h"
#include "schema/signature/crash_site.h"
#include "schema/signature/frames.h"
#include "server/grouping/signature.h"

namespace epitaph {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Frames = std::vector<std::string>;

const Rules& rules() {
  static const auto built_in = *Rules::parse("");
  return *built_in;
}

// Each frame is a letter and a name. The letters are HotSpot's; 'i' is an inlined Java frame, and
// 'S' a native one that a signal interrupted.
v1::Report crash(const Frames& frames, const char* signal = "SIGSEGV") {
  v1::Report report;
  report.set_kind(v1::Report::SIGNAL);
  report.mutable_signal()->set_name(signal);
  report.mutable_jvm();
  report.add_threads()->set_crashed(true);
  report.mutable_threads(0)->set_stack(0);
  v1::Stack& stack = *report.add_stacks();
  for (const std::string& text : frames) {
    stack.add_frames(report.frames_size());
    v1::Frame& frame = *report.add_frames();
    const char letter = text[0];
    frame.set_function(text.substr(2));
    frame.set_kind(letter == 'V'                    ? v1::Frame::VM
                   : letter == 'j'                  ? v1::Frame::INTERPRETED
                   : letter == 'J' || letter == 'i' ? v1::Frame::COMPILED
                                                    : v1::Frame::NATIVE);
    if (frame.kind() == v1::Frame::COMPILED) frame.set_compiler("c2");
    frame.set_inlined(letter == 'i');
    frame.set_interrupted(letter == 'S' || report.frames_size() == 1);
  }
  return report;
}

Frames parts(const v1::Report& report) { return signature_of(report, rules()).parts; }

Signature logged(const Frames& frames) {
  v1::Report report = crash(frames);
  report.set_source(v1::Report::HS_ERR);
  return signature_of(report, rules());
}

TEST(Title, IsTheGroupsAndNamesTheFirstFrameThatIsNoNoise) {
  v1::Report report = crash({"C raise", "C abort", "C std::terminate()", "C Cart<int>::add(int)"});
  report.set_message("free(): invalid pointer");
  EXPECT_EQ(report_title(report), "SIGSEGV in Cart::add: heap corruption");
  EXPECT_EQ(report_title(report), signature_of(report, rules()).title);
  EXPECT_EQ(culprit_frame(report), &report.frames(3));
  for (const v1::Frame& frame : report.frames()) {
    EXPECT_EQ(is_noise(report, frame), &frame != &report.frames(3));
  }
  EXPECT_TRUE(is_noise(report, report.frames(3), **Rules::parse("skip function ^Cart::")));
}

// Sets one field, whichever the schema has, to another value.
void change_a_field(google::protobuf::Message& message) {
  using Field = google::protobuf::FieldDescriptor;
  const auto& type = *message.GetDescriptor();
  const auto& access = *message.GetReflection();
  const Field* field = type.field(*rc::gen::resize(100, rc::gen::inRange(0, type.field_count())));
  const int number = *rc::gen::element(0, 1, 2, 100, 200);
  if (field->is_repeated()) {
    const int size = access.FieldSize(message, field);
    if (size == 0 || field->cpp_type() != Field::CPPTYPE_MESSAGE) return;
    return change_a_field(*access.MutableRepeatedMessage(&message, field, number % size));
  }
  switch (field->cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      return change_a_field(*access.MutableMessage(&message, field));
    case Field::CPPTYPE_STRING:
      return access.SetString(&message, field, fmt::format("error {}", number));
    case Field::CPPTYPE_BOOL:
      return access.SetBool(&message, field, !access.GetBool(message, field));
    case Field::CPPTYPE_ENUM:
      return access.SetEnumValue(&message, field, number % 9);
    case Field::CPPTYPE_INT32:
      return access.SetInt32(&message, field, number);
    case Field::CPPTYPE_UINT32:
      return access.SetUInt32(&message, field, number);
    case Field::CPPTYPE_UINT64:
      return access.SetUInt64(&message, field, number);
    default:
      return;
  }
}

TEST(Fingerprint, NeverSpansTwoGroups) {
  const auto custom = *Rules::parse("label message error (\\d+) => \\1\nskip module ^error");
  EXPECT_TRUE(rc::check([&] {
    v1::Report report = crash({"C ", "C main", "J Cart.add"});
    report.set_message("error 100");
    report.add_modules()->set_path("/bin/shop");
    report.mutable_frames(0)->set_module(0);
    report.mutable_frames(1)->set_module(0);
    for (int change = 0; change < 200; ++change) {
      v1::Report other = report;
      change_a_field(other);
      if (fingerprint(other) != fingerprint(report)) continue;
      const Signature ours = signature_of(report, *custom);
      const Signature theirs = signature_of(other, *custom);
      RC_ASSERT(ours.hash == theirs.hash && ours.shape == theirs.shape);
    }
  }));
}

TEST(Fingerprint, IsTheSameForAnotherRunOfOneCrash) {
  const auto run = [](int pid, uint64_t load_bias) {
    v1::Report report = crash({"C total", "J Cart.add"});
    report.mutable_process()->set_pid(pid);
    report.set_time_us(pid);
    report.add_modules()->set_load_bias(load_bias);
    report.mutable_frames(0)->set_module(0);
    for (v1::Frame& frame : *report.mutable_frames()) frame.set_address(load_bias + 64);
    return fingerprint(report);
  };
  EXPECT_EQ(run(7, 0x1000), run(8, 0x5000));
}

TEST(Rules, TakeAnyLineEndAndPastedSpaces) {
  const auto custom = Rules::parse("# Ours.\rlabel\u00A0message shard\u00A0is gone => lost\r");
  ASSERT_TRUE(custom);
  EXPECT_EQ((*custom)->label("the shard is gone"), "lost");
}

TEST(Rules, SpellEachFunctionOneWay) {
  for (const auto& [given, wanted] : std::vector<std::pair<std::string, std::string>>{
           {"int ns::(anonymous namespace)::Map<A, B>::find<C>(C const&) const", "ns::Map::find"},
           {"Thread::print_on(outputStream*, bool) const [clone .isra.22]", "Thread::print_on"},
           {"parse.constprop.0.cold", "parse"},
           {"name[abi:cxx11](int)", "name"},
           {"Matrix<int>::operator<<(int)", "Matrix::operator<<"},
           {"run(int)::{lambda(char)#2}::operator()(char) const", "run::{lambda}::operator()"},
           {"com.acme.Cart.<init>", "com.acme.Cart.<init>"},
           {"com.acme.Cart.lambda$total$17", "com.acme.Cart.lambda$total$N"},
           {"com.acme.Cart$$EnhancerByCGLIB$$5f1a2b.total",
            "com.acme.Cart$$EnhancerByCGLIB$$N.total"},
           {"<app::Store as app::Get>::get::h0123456789abcdef", "<app::Store as app::Get>::get"}}) {
    EXPECT_EQ(rules().judge(given, "")->function, wanted);
  }
}

TEST(Rules, SpellEachLibraryOneWay) {
  for (const auto& [given, wanted] : std::vector<std::pair<std::string, std::string>>{
           {"libc-2.17.so", "libc.so"},
           {"libcairo.so.2.11600.0", "libcairo.so"},
           {"jna8588255081773605818.tmp", "jnaN.tmp"},
           {"snappy-1-93e5226e-8fbd-4631-8053-f47d4b6c39ce-libsnappy.so",
            "snappy-1-N-libsnappy.so"}}) {
    EXPECT_EQ(rules().judge("", given)->module, wanted);
  }
}

TEST(Rules, NameTheLineOfAMistake) {
  for (const char* rule : {"drop function x", "skip message x", "rename function x", "skip module",
                           "skip function (", "rename function a => \\2"}) {
    const auto parsed = Rules::parse(std::string("# First.\n") + rule);
    ASSERT_FALSE(parsed) << rule;
    EXPECT_THAT(parsed.error().message, HasSubstr("line 2"));
  }
}

TEST(Signature, StartsBelowAHandlerThatAborts) {
  EXPECT_THAT(parts(crash({"C raise", "C abort", "C on_fault", "C __restore_rt", "S load", "C run"},
                          "SIGABRT")),
              ElementsAre("SIGABRT", "load", "run"));
  EXPECT_THAT(parts(crash({"C sample", "C on_timer", "C __restore_rt", "S load"})),
              ElementsAre("SIGSEGV", "sample", "on_timer", "load"));
}

TEST(Signature, StartsBelowHotSpotsErrorReporter) {
  EXPECT_THAT(
      parts(crash({"V fdStream::write", "V VMError::report", "V report_fatal", "V Node::grow"})),
      ElementsAre("SIGSEGV", "Node::grow"));
}

TEST(Signature, IgnoresTheStackOfASignalFromOutside) {
  v1::Report report = crash({"C anywhere"});
  report.set_service("checkout");
  report.mutable_signal()->set_sender_pid(77);
  EXPECT_THAT(parts(report), ElementsAre("SIGSEGV sent by another process", "service checkout"));
}

TEST(Signature, MatchesLogsThatLostFramesButNotThoseOfOtherBugs) {
  const auto hashes =
      signature_of(crash({"C memcpy", "C fill", "C Java_Store_put", "J Store.put", "i Cart.save",
                          "J Cart.pay", "j Shop.run", "j Shop.main"}),
                   rules())
          .log_hashes();
  EXPECT_THAT(hashes,
              Contains(logged({"C memcpy", "C Java_Store_put", "J Store.put", "J Cart.pay"}).hash));
  EXPECT_THAT(
      hashes,
      Contains(logged({"C memcpy", "j Store.put", "j Cart.save", "J Shop.run"}).loose_hash));
  EXPECT_THAT(hashes,
              Contains(logged({"C memcpy", "j Store.put", "j Cart.save", "j Cart.pay"}).hash));
  EXPECT_THAT(
      hashes,
      Not(Contains(logged({"C memcpy", "C drain", "C Java_Store_put", "J Store.put"}).hash)));
  const Signature other_caller = logged({"C memcpy", "j Store.put", "j Shop.run", "j Shop.main"});
  EXPECT_THAT(hashes, Not(Contains(other_caller.hash)));
  EXPECT_FALSE(other_caller.loose_hash);
}

TEST(Signature, MatchesNoLogThatLacksTheCallerOfUnsafe) {
  const Frames stack = {"V get", "j sun.misc.Unsafe.getLong", "j Page.read", "j A.a", "j B.b",
                        "j C.c"};
  EXPECT_THAT(signature_of(crash(stack), rules()).log_hashes(),
              Not(Contains(logged({"J A.a", "j B.b", "j C.c"}).loose_hash)));
}

TEST(Signature, NeverChanges) {
  EXPECT_EQ(stable_hash("foobar"), 0x85944171f73967e8);  // from FNV's own test vectors
  EXPECT_EQ(signature_of(crash({"C a", "C b"}), rules()).hash, stable_hash("SIGSEGV\na\nb"));
}

TEST(Signature, DoesNotDependOnRecursionOrOnWhatRaisedTheSignal) {
  EXPECT_TRUE(rc::check([] {
    const auto name =
        rc::gen::map(rc::gen::inRange(0, 9), [](int n) { return "C f" + std::to_string(n); });
    const auto frames = *rc::gen::nonEmpty(rc::gen::container<Frames>(name));
    Frames varied(*rc::gen::inRange(0, 4), "C abort");
    for (const std::string& frame : frames)
      varied.insert(varied.end(), *rc::gen::inRange(1, 4), frame);
    RC_ASSERT(parts(crash(varied)) == parts(crash(frames)));
  }));
}

TEST(Signature, TakesAnyName) {
  EXPECT_TRUE(rc::check([] {
    const auto piece =
        rc::gen::element<std::string>("<", ">", "(", ")", " ", "::", "operator", " const", "a");
    std::string name = "C x";
    for (const std::string& part : *rc::gen::container<Frames>(piece)) name += part;
    RC_ASSERT(parts(crash({name})).size() == size_t{2});
  }));
}

}  // namespace
}  // namespace epitaph
