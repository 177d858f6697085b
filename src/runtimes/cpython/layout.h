// The struct offsets of each CPython release. To support a release, add a kLayouts row. A group of offsets is
// named after the first release that has it, with a `t` for the free-threaded build.
#pragma once

#include <array>

#include "runtimes/cpython/structs.h"

namespace whofreed::cpython {
namespace offsets {

inline constexpr ThreadOffsets kThread36{.interpreter = 16, .id = 152, .frame = 24, .exit_lock_weakref = 184};
inline constexpr ThreadOffsets kThread37{.interpreter = 16, .id = 176, .frame = 24, .exit_lock_weakref = 208};
inline constexpr ThreadOffsets kThread311{
    .interpreter = 16, .id = 152, .frame = 56, .cframe_current_frame = 8, .exit_lock_weakref = 192};
inline constexpr ThreadOffsets kThread312{.interpreter = 16,
                                          .id = 136,
                                          .frame = 56,
                                          .cframe_current_frame = 0,
                                          .status = 24,
                                          .exit_lock_weakref = 176};
inline constexpr ThreadOffsets kThread313{.interpreter = 16, .id = 152, .frame = 72, .status = 32};
inline constexpr ThreadOffsets kThread315{.interpreter = 16, .id = 176, .frame = 72, .status = 32};

inline constexpr FrameOffsets kFrame36{.back = 24,
                                       .code = 32,
                                       .position = 120,
                                       .locals = 376,
                                       .value_stack = 64,
                                       .try_block_count = 128,
                                       .try_blocks = 136};
inline constexpr FrameOffsets kFrame37{.back = 24,
                                       .code = 32,
                                       .position = 104,
                                       .locals = 360,
                                       .value_stack = 64,
                                       .try_block_count = 112,
                                       .try_blocks = 120};
inline constexpr FrameOffsets kFrame310{.back = 24,
                                        .code = 32,
                                        .position = 96,
                                        .locals = 352,
                                        .value_stack = 64,
                                        .try_block_count = 104,
                                        .try_blocks = 112};
inline constexpr FrameOffsets kFrame311{.back = 48, .code = 32, .position = 56, .locals = 72, .is_entry = 68};
inline constexpr FrameOffsets kFrame312{.back = 8, .code = 0, .position = 56, .locals = 72, .owner = 70};
inline constexpr FrameOffsets kFrame314{.back = 8, .code = 0, .position = 56, .locals = 80, .owner = 74};
inline constexpr FrameOffsets kFrame314t{
    .back = 8, .code = 0, .position = 56, .locals = 80, .owner = 78, .copy_index = 72};

inline constexpr CodeOffsets kCode36{
    .name = 104, .file = 96, .first_line = 36, .line_table = 112, .argument_count = 16};
inline constexpr CodeOffsets kCode38{
    .name = 112, .file = 104, .first_line = 40, .line_table = 120, .argument_count = 16};
inline constexpr CodeOffsets kCode311{.name = 128,
                                      .file = 112,
                                      .first_line = 72,
                                      .line_table = 136,
                                      .argument_count = 56,
                                      .local_count = 76,
                                      .exception_table = 40,
                                      .first_traceable = 168,
                                      .bytecode = 184};
inline constexpr CodeOffsets kCode312{.name = 128,
                                      .file = 112,
                                      .first_line = 68,
                                      .line_table = 136,
                                      .argument_count = 52,
                                      .local_count = 72,
                                      .exception_table = 40,
                                      .first_traceable = 176,
                                      .bytecode = 192};
inline constexpr CodeOffsets kCode313{.name = 128,
                                      .file = 112,
                                      .first_line = 68,
                                      .line_table = 136,
                                      .argument_count = 52,
                                      .local_count = 72,
                                      .exception_table = 40,
                                      .first_traceable = 184,
                                      .bytecode = 200};
inline constexpr CodeOffsets kCode313t{.name = 144,
                                       .file = 128,
                                       .first_line = 84,
                                       .line_table = 152,
                                       .argument_count = 68,
                                       .local_count = 88,
                                       .exception_table = 56,
                                       .first_traceable = 200,
                                       .bytecode = 216};
inline constexpr CodeOffsets kCode314{.name = 128,
                                      .file = 112,
                                      .first_line = 68,
                                      .line_table = 136,
                                      .argument_count = 52,
                                      .local_count = 72,
                                      .exception_table = 40,
                                      .first_traceable = 192,
                                      .bytecode = 208};
inline constexpr CodeOffsets kCode314t{.name = 144,
                                       .file = 128,
                                       .first_line = 84,
                                       .line_table = 152,
                                       .argument_count = 68,
                                       .local_count = 88,
                                       .exception_table = 56,
                                       .first_traceable = 208,
                                       .bytecode = 232,
                                       .bytecode_copies = 224,
                                       .bytecode_copies_entries = 8};

inline constexpr ObjectOffsets kObject36{.header_size = 16,
                                         .type = 8,
                                         .bytes_length = 16,
                                         .bytes_data = 32,
                                         .weakref_target = 16,
                                         .method_self = 24,
                                         .module_traverse = 80};
inline constexpr ObjectOffsets kObject313t{.header_size = 32,
                                           .type = 24,
                                           .bytes_length = 32,
                                           .bytes_data = 48,
                                           .weakref_target = 32,
                                           .method_self = 40,
                                           .module_traverse = 96};

inline constexpr UnicodeOffsets kUnicode36{
    .length = 16, .state = 32, .kind_shift = 2, .ascii_data = 48, .compact_data = 72};
inline constexpr UnicodeOffsets kUnicode312{
    .length = 16, .state = 32, .kind_shift = 2, .ascii_data = 40, .compact_data = 56};
inline constexpr UnicodeOffsets kUnicode313t{
    .length = 32, .state = 48, .kind_shift = 2, .ascii_data = 56, .compact_data = 72};
inline constexpr UnicodeOffsets kUnicode314t{
    .length = 32, .state = 48, .kind_shift = 8, .ascii_data = 56, .compact_data = 72};

inline constexpr DebugEntryOffsets kDebugEntries313{
    .thread{.interpreter = 176, .id = 192, .frame = 184, .status = 216},
    .frame{.back = 232, .code = 240, .position = 248, .locals = 256, .owner = 264},
    .code{.name = 296,
          .file = 280,
          .first_line = 312,
          .line_table = 304,
          .argument_count = 320,
          .bytecode = 344},
    .object{.header_size = 352, .type = 360, .bytes_length = 520, .bytes_data = 528},
    .unicode{.length = 552, .state = 544, .ascii_data = 560},
    .type_name = 376,
    .type_flags = 392,
    .interpreter_gc = 80,
    .gc_collecting = 576};
inline constexpr DebugEntryOffsets kDebugEntries314{
    .thread{.interpreter = 200, .id = 216, .frame = 208, .status = 240},
    .frame{.back = 256, .code = 264, .position = 272, .locals = 280, .owner = 288, .copy_index = 304},
    .code{.name = 336,
          .file = 320,
          .first_line = 352,
          .line_table = 344,
          .argument_count = 360,
          .bytecode = 384,
          .bytecode_copies = 392},
    .object{.header_size = 400, .type = 408, .bytes_length = 600, .bytes_data = 608},
    .unicode{.length = 632, .state = 624, .ascii_data = 640},
    .type_name = 424,
    .type_flags = 440,
    .interpreter_gc = 88,
    .gc_collecting = 656};
inline constexpr DebugEntryOffsets kDebugEntries315{
    .thread{.interpreter = 200, .id = 240, .frame = 208, .status = 264},
    .frame{.back = 320, .code = 328, .position = 336, .locals = 344, .owner = 352, .copy_index = 368},
    .code{.name = 400,
          .file = 384,
          .first_line = 416,
          .line_table = 408,
          .argument_count = 424,
          .bytecode = 448,
          .bytecode_copies = 456},
    .object{.header_size = 464, .type = 472, .bytes_length = 696, .bytes_data = 704},
    .unicode{.length = 728, .state = 720, .ascii_data = 736, .compact_data = 744},
    .type_name = 488,
    .type_flags = 504,
    .interpreter_gc = 88,
    .gc_collecting = 760};

inline constexpr std::array kLayouts{
    Layout{.minor_version = 6,
           .line_table_format = LineTableFormat::kByteDeltas,
           .thread = kThread36,
           .frame = kFrame36,
           .code = kCode36,
           .object = kObject36,
           .unicode = kUnicode36,
           .globals{.runtime_thread_state = 0}},
    Layout{.minor_version = 7,
           .line_table_format = LineTableFormat::kByteDeltas,
           .thread = kThread37,
           .frame = kFrame37,
           .code = kCode36,
           .object = kObject36,
           .unicode = kUnicode36,
           .globals{.runtime_thread_state = 1480, .runtime_collecting = 632}},
    Layout{.minor_version = 8,
           .line_table_format = LineTableFormat::kByteDeltas,
           .thread = kThread37,
           .frame = kFrame37,
           .code = kCode38,
           .object = kObject36,
           .unicode = kUnicode36,
           .globals{.runtime_thread_state = 1368, .runtime_finishing = 600, .runtime_collecting = 544}},
    Layout{.minor_version = 9,
           .line_table_format = LineTableFormat::kByteDeltas,
           .thread = kThread37,
           .frame = kFrame37,
           .code = kCode38,
           .object = kObject36,
           .unicode = kUnicode36,
           .globals{.runtime_thread_state = 568, .interpreter_collecting = 816}},
    Layout{.minor_version = 10,
           .line_table_format = LineTableFormat::kRanges,
           .thread = kThread37,
           .frame = kFrame310,
           .code = kCode38,
           .object = kObject36,
           .unicode = kUnicode36,
           .globals{.runtime_thread_state = 568, .interpreter_collecting = 816}},
    Layout{.minor_version = 11,
           .thread = kThread311,
           .frame = kFrame311,
           .code = kCode311,
           .object = kObject36,
           .unicode = kUnicode36,
           .globals{.runtime_thread_state = 576, .interpreter_collecting = 848}},
    Layout{.minor_version = 12,
           .thread = kThread312,
           .frame = kFrame312,
           .code = kCode312,
           .object = kObject36,
           .unicode = kUnicode312,
           .globals{.interpreter_collecting = 312}},
    Layout{.minor_version = 13,
           .thread = kThread313,
           .frame = kFrame312,
           .code = kCode313,
           .object = kObject36,
           .unicode = kUnicode312,
           .debug_entries = kDebugEntries313},
    Layout{.minor_version = 13,
           .free_threaded = true,
           .thread = kThread313,
           .frame = kFrame312,
           .code = kCode313t,
           .object = kObject313t,
           .unicode = kUnicode313t,
           .debug_entries = kDebugEntries313},
    Layout{.minor_version = 14,
           .thread = kThread313,
           .frame = kFrame314,
           .code = kCode314,
           .object = kObject36,
           .unicode = kUnicode312,
           .debug_entries = kDebugEntries314},
    Layout{.minor_version = 14,
           .free_threaded = true,
           .thread = kThread313,
           .frame = kFrame314t,
           .code = kCode314t,
           .object = kObject313t,
           .unicode = kUnicode314t,
           .debug_entries = kDebugEntries314},
    Layout{.minor_version = 15,
           .thread = kThread315,
           .frame = kFrame314,
           .code = kCode314,
           .object = kObject36,
           .unicode = kUnicode312,
           .debug_entries = kDebugEntries315},
    Layout{.minor_version = 15,
           .free_threaded = true,
           .thread = kThread315,
           .frame = kFrame314t,
           .code = kCode314t,
           .object = kObject313t,
           .unicode = kUnicode314t,
           .debug_entries = kDebugEntries315},
};

}  // namespace offsets

using offsets::kLayouts;

// Returns null for an unsupported release. From 3.13, verify the result with DebugOffsetsReader.
constexpr const Layout* find_layout(unsigned minor_version, bool free_threaded) {
  for (const Layout& layout : kLayouts) {
    if (layout.minor_version == minor_version && layout.free_threaded == free_threaded) return &layout;
  }
  return nullptr;
}

}  // namespace whofreed::cpython
