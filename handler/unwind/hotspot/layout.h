#pragma once

#include <algorithm>

#include "handler/target/registers.h"
#include "handler/unwind/hotspot/vm_tables.h"

namespace epitaph::hotspot {

// What HotSpot does not export about its frames on one CPU. Slots are in bytes from the frame
// pointer.
struct CpuLayout {
  // Each frame starts with a pointer to its caller's, where the return address is also kept.
  // Otherwise a frame ends with the caller's frame pointer and the return address.
  bool back_chain;
  int64_t method_slot;
  int64_t sender_sp_slot;
  // The bytecode pointer is in one of these two, depending on the JDK. The other holds a pointer
  // to something else.
  int64_t bcp_slots[2];
  int64_t call_wrapper_slot;
  int64_t locals_slot;
  // Registers that generated code gives a meaning.
  uint8_t thread_register;
  uint8_t bcp_register;
  uint8_t sender_sp_register;     // on entry to the interpreter, unless the back chain serves
  uint8_t exception_pc_register;  // on entry to an exception handler
  // Where a `frame` structure keeps its frame pointer and its unextended stack pointer.
  uint64_t saved_fp;
  uint64_t saved_sp;
  // Where the call stub keeps its native caller's registers, in runs of DWARF numbers.
  struct SavedRun {
    unsigned first;
    unsigned count;
    int64_t slot;
    int64_t stride;
  };
  SavedRun entry_saves[2];
};

// Where one JVM keeps what a walk needs. Every difference between JDKs is in this one table.
// A member is kAbsent when the JDK lacks it.
struct Layout {
  static constexpr int kOldestJdk = 8;
  static constexpr int kNewestTestedJdk = 25;
  static constexpr int kNewestJdk = 27;  // whose source this follows

  Layout(const VmTables& tables, Peek peek, Cpu cpu);

 private:
  uint64_t need(std::string_view names);
  const VmTables& tables_;

 public:
  // Why Java frames cannot be walked. Empty when they can.
  std::string fault;
  int major;
  CpuLayout cpu;

  // Such a JDK is read like the nearest known one, if that passes check_layout().
  bool untested() const { return major < kOldestJdk || major > kNewestTestedJdk; }

  // Threads
  Address first_thread{tables_["Threads::_thread_list"]};
  uint64_t thread_next = tables_["JavaThread::_next"];
  Address thread_list{tables_["ThreadsSMRSupport::_java_thread_list"]};
  uint64_t thread_list_length = tables_["ThreadsList::_length"];
  uint64_t thread_list_data = tables_["ThreadsList::_threads"];
  uint64_t thread_os = need("JavaThread::_osthread|Thread::_osthread");
  uint64_t os_thread_id = need("OSThread::_thread_id");
  uint64_t thread_state = need("JavaThread::_thread_state");
  uint64_t thread_stack_base = need("JavaThread::_stack_base");
  uint64_t thread_stack_size = need("JavaThread::_stack_size");
  uint64_t thread_object = need("JavaThread::_threadObj");
  uint64_t thread_virtual = tables_["JavaThread::_vthread"];
  uint64_t thread_anchor = need("JavaThread::_anchor");
  uint64_t anchor_sp = need("JavaFrameAnchor::_last_Java_sp");
  uint64_t anchor_pc = need("JavaFrameAnchor::_last_Java_pc");
  uint64_t anchor_fp = tables_["JavaFrameAnchor::_last_Java_fp"];
  uint64_t call_wrapper_anchor = need("JavaCallWrapper::_anchor");
  uint64_t vm_thread_name = tables_["NamedThread::_name"];
  uint64_t compiler_env = tables_["CompilerThread::_env"];
  uint64_t env_task = tables_["ciEnv::_task"];
  uint64_t task_method = tables_["CompileTask::_method"];

  // Locks
  uint64_t thread_pending_monitor =
      tables_["JavaThread::_current_pending_monitor|Thread::_current_pending_monitor"];
  uint64_t thread_waiting_monitor =
      tables_["JavaThread::_current_waiting_monitor|Thread::_current_waiting_monitor"];
  // Where it exists, a monitor's owner is such an id. Otherwise it is a JavaThread, or an address
  // in one's stack.
  uint64_t thread_owner_id = tables_["JavaThread::_monitor_owner_id"];
  uint64_t thread_lock_stack = tables_["JavaThread::_lock_stack"];
  uint64_t lock_stack_top = tables_["LockStack::_top"];
  uint64_t lock_stack_base = tables_["LockStack::_base[0]"];
  uint64_t lock_stack_size = std::min<uint64_t>(tables_["sizeof LockStack"], 1024);
  uint64_t monitor_object = tables_["ObjectMonitor::_object"];
  uint64_t monitor_owner = tables_["ObjectMonitor::_owner"];
  uint64_t monitor_stack_locker = tables_["ObjectMonitor::_stack_locker"];
  uint64_t anonymous_owner = tables_["ObjectMonitor::ANONYMOUS_OWNER"];
  // In an ObjectWaiter, after two links and a platform thread.
  uint64_t waiter_virtual_thread = 24;
  uint64_t waiter_monitor = 32;
  // In JDK 22 and the first updates of 21, a class's initialization lock is no object. Only this
  // field, two before the lock stack, says what a thread waits for.
  uint64_t thread_awaited_class = major == 21 || major == 22 ? thread_lock_stack - 16 : kAbsent;
  uint64_t class_state = tables_["InstanceKlass::_init_state"];
  uint64_t class_initializer = tables_["InstanceKlass::_init_thread"];
  uint64_t being_initialized = tables_["InstanceKlass::being_initialized"];

  // Deoptimization
  uint64_t thread_unpacking = tables_["JavaThread::_vframe_array_head"];
  uint64_t unpack_count = tables_["vframeArray::_frames"];
  uint64_t unpack_caller = tables_["vframeArray::_caller"];
  uint64_t unpack_original = tables_["vframeArray::_original"];
  uint64_t unpack_element_size = tables_["sizeof vframeArrayElement"];
  uint64_t unpack_elements = tables_["sizeof vframeArray"] - unpack_element_size;
  uint64_t unpack_method = tables_["vframeArrayElement::_method"];
  uint64_t unpack_bci = tables_["vframeArrayElement::_bci"];

  // The code cache
  Address code_heap{tables_["CodeCache::_heap"]};
  Address code_heaps{tables_["CodeCache::_heaps"]};
  uint64_t growable_length = need("GrowableArrayBase::_len|GenericGrowableArray::_len");
  uint64_t growable_data = need("GrowableArray<int>::_data");
  uint64_t heap_memory = need("CodeHeap::_memory");
  uint64_t heap_segment_map = need("CodeHeap::_segmap");
  uint64_t heap_segment_shift = need("CodeHeap::_log2_segment_size");
  uint64_t space_low = need("VirtualSpace::_low");
  uint64_t space_high = need("VirtualSpace::_high");
  uint64_t block_used = need("HeapBlock::Header::_used");
  uint64_t block_size = need("sizeof HeapBlock");
  uint64_t blob_name = need("CodeBlob::_name");
  uint64_t blob_frame_words = need("CodeBlob::_frame_size");
  uint64_t blob_data = need("CodeBlob::_data_offset");
  // In a StubCodeDesc, after the next one, a group and a name.
  uint64_t stub_range = major == 8 ? 32 : 24;
  Address call_stub_return{need("StubRoutines::_call_stub_return_address")};

  // A part of a blob is named by a pointer in some JDKs, and by an offset in others.
  struct Part {
    uint64_t field;
    enum { kPointer, kOffset, kShortOffset } form;
  };
  Part blob_code = part("CodeBlob::_code_begin", "CodeBlob::_code_offset");
  Part scopes = part("CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_offset");
  Part deopt_handler = part("CompiledMethod::_deopt_handler_begin",
                            "nmethod::_deoptimize_offset|nmethod::_deopt_handler_offset|"
                            "nmethod::_deopt_handler_entry_offset");
  // From JDK 26 one handler serves for calls of method handles too.
  Part deopt_handle_handler =
      part("CompiledMethod::_deopt_mh_handler_begin",
           "nmethod::_deoptimize_mh_offset|nmethod::_deopt_mh_handler_offset|"
           "nmethod::_deopt_handler_entry_offset");
  Part entry = part("nmethod::_entry_point", "nmethod::_entry_offset", Part::kShortOffset);
  Part verified_entry =
      part("nmethod::_verified_entry_point", "nmethod::_verified_entry_offset", Part::kShortOffset);

  // Compiled methods
  uint64_t nmethod_method = need("nmethod::_method|CompiledMethod::_method");
  uint64_t nmethod_entry_bci = need("nmethod::_entry_bci");
  uint64_t nmethod_osr_entry = need("nmethod::_osr_entry_point");
  uint64_t nmethod_level = need("nmethod::_comp_level");
  uint64_t nmethod_stubs = need("nmethod::_stub_offset");
  uint64_t nmethod_exception_handler = need("nmethod::_exception_offset");
  uint64_t nmethod_original_pc = need("nmethod::_orig_pc_offset");
  uint64_t nmethod_pcs = need("nmethod::_scopes_pcs_offset");
  uint64_t nmethod_immutable = tables_["nmethod::_immutable_data"];
  uint64_t nmethod_pcs_end = need(nmethod_immutable == kAbsent ? "nmethod::_dependencies_offset"
                                                               : "nmethod::_scopes_data_offset");
  uint64_t blob_mutable = tables_["CodeBlob::_mutable_data"];
  uint64_t nmethod_metadata =
      need(blob_mutable == kAbsent ? "nmethod::_metadata_offset" : "CodeBlob::_relocation_size");
  uint64_t pc_size = need("sizeof PcDesc");
  uint64_t pc_offset = need("PcDesc::_pc_offset");
  uint64_t pc_scope = need("PcDesc::_scope_decode_offset");

  // The interpreter
  Address interpreter{need("AbstractInterpreter::_code")};
  uint64_t queue_buffer = need("StubQueue::_stub_buffer");
  uint64_t queue_end = need("StubQueue::_queue_end");
  uint64_t codelet_size = need("InterpreterCodelet::_size");
  uint64_t codelet_description = need("InterpreterCodelet::_description");

  // Methods and classes
  Address object_class{
      tables_["vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)]|"
              "SystemDictionary::_well_known_klasses[SystemDictionary::Object_klass_knum]"]};
  Address thread_class{
      tables_["vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]"]};
  uint64_t method_const = need("Method::_constMethod");
  uint64_t method_access = need("Method::_access_flags");
  uint64_t method_code = need("Method::_code");
  uint64_t const_pool = need("ConstMethod::_constants");
  uint64_t const_flags = need("ConstMethod::_flags|ConstMethod::_flags._flags");
  uint64_t const_name = need("ConstMethod::_name_index");
  uint64_t const_signature = need("ConstMethod::_signature_index");
  uint64_t const_code_size = need("ConstMethod::_code_size");
  uint64_t const_size = need("sizeof ConstMethod");
  uint64_t has_lines =
      need("ConstMethod::_has_linenumber_table|ConstMethodFlags::_misc_has_linenumber_table");
  uint64_t pool_holder = need("ConstantPool::_pool_holder");
  uint64_t pool_length = need("ConstantPool::_length");
  uint64_t pool_size = need("sizeof ConstantPool");
  uint64_t pool_source_file = tables_["ConstantPool::_source_file_name_index"];
  uint64_t class_source_file = tables_["InstanceKlass::_source_file_name_index"];
  uint64_t class_name = need("Klass::_name");
  uint64_t class_super = need("Klass::_super");
  uint64_t class_first_subclass = tables_["Klass::_subklass"];
  uint64_t class_next_sibling = tables_["Klass::_next_sibling"];
  uint64_t class_loader_data = tables_["Klass::_class_loader_data"];
  uint64_t loader_first_class = tables_["ClassLoaderData::_klasses"];
  uint64_t class_next_of_loader = tables_["Klass::_next_link"];
  Address mirror_class_offset{tables_["java_lang_Class::_klass_offset"]};
  uint64_t class_layout = need("Klass::_layout_helper");
  uint64_t class_mirror = tables_["Klass::_java_mirror"];
  bool mirror_is_handle = major >= 10;
  uint64_t class_pool = need("InstanceKlass::_constants");
  uint64_t class_methods = need("InstanceKlass::_methods");
  uint64_t class_fields = tables_["InstanceKlass::_fields"];
  uint64_t class_field_count = tables_["InstanceKlass::_java_fields_count"];
  uint64_t class_field_stream = tables_["InstanceKlass::_fieldinfo_stream"];
  Address vm_symbols{tables_["Symbol::_vm_symbols[0]"]};
  uint64_t symbol_length = need("Symbol::_length");
  uint64_t symbol_body = need("Symbol::_body");

  // A bit that says that stack traces leave a method out.
  struct HiddenBit {
    bool in_const_method;
    uint64_t offset;
    uint16_t mask;
  };
  HiddenBit hidden = major >= 21   ? HiddenBit{true, const_flags, 1 << 12}
                     : major >= 11 ? HiddenBit{false, tables_["Method::_flags"], 1 << 3}
                                   : HiddenBit{false, tables_["Method::_intrinsic_id"] + 1, 1 << 3};
  // Compressed streams avoid the zero byte.
  uint8_t stream_bias = major >= 20 ? 1 : 0;

  // JDK 8's bytecode pointer is an index during a full collection, and points at the compiled
  // method during on-stack replacement.
  bool bcp_is_overloaded = major == 8;

  // Objects
  bool handles_are_indirect = tables_["OopHandle::_obj"] != kAbsent;
  // JDK 27 has no flag for it.
  bool classes_always_compressed = tables_["-XX:UseCompressedClassPointers"] == kAbsent;
  uint64_t array_alignment = major >= 23 ? 4 : 8;
  uint64_t mark_class_shift = tables_["markWord::klass_shift"];
  Address oop_base{
      tables_["CompressedOops::_base|CompressedOops::_narrow_oop._base|"
              "Universe::_narrow_oop._base"]};
  Address oop_shift{
      tables_["CompressedOops::_shift|CompressedOops::_narrow_oop._shift|"
              "Universe::_narrow_oop._shift"]};
  Address class_base{
      tables_["CompressedKlassPointers::_base|CompressedKlassPointers::_narrow_klass._base|"
              "Universe::_narrow_klass._base"]};
  Address class_shift{
      tables_["CompressedKlassPointers::_shift|CompressedKlassPointers::_narrow_klass._shift|"
              "Universe::_narrow_klass._shift"]};

 private:
  Part part(std::string_view pointer, std::string_view offset,
            decltype(Part::form) form = Part::kOffset);
};

}  // namespace epitaph::hotspot
