// The serialized form of handle contracts: a list of tokens that follows the settings. The first character of
// each token is a ContractToken.
#pragma once

#include <cstddef>

namespace whofreed::protocol {

inline constexpr size_t kMaxContractsLength = 32'000;
inline constexpr size_t kMaxContractFunctions = 1024;
inline constexpr size_t kMaxHandleTypes = 256;
inline constexpr size_t kMaxContractArguments = 16;
inline constexpr char kTokenSeparator = ',';
// A function name may end in kSlotSeparator followed by a table index, or in kSuffixWildcard.
inline constexpr char kSlotSeparator = '@';
inline constexpr char kSuffixWildcard = '*';

enum class ContractToken : char {
  kNone = 0,     // never encoded
  kTable = 'G',  // the function that provides the function table of the following types
  kType = 'T',
  kRefcountedType = 'N',
  kOwner = 'O',
  kMemoryOnly = 'M',  // releasing a handle of the preceding type only frees memory; has no text
  kCreate = 'C',
  kMemoryOnlyCreate = 'P',  // releasing the returned handle only frees memory
  kRelease = 'R',
  kImmediateRelease = 'X',
  // Followed by two letters: the argument index of the handle and, for an array, that of its length. 'a'
  // means none.
  kUse = 'U',
  kUseWithEffects = 'E',  // encoded like kUse; cancels kMemoryOnlyCreate for the handle
};

constexpr bool is_use_token(ContractToken token) {
  return token == ContractToken::kUse || token == ContractToken::kUseWithEffects;
}

}  // namespace whofreed::protocol
