#include "contracts/contracts.h"

#include <gmock/gmock.h>

#include <random>

namespace whofreed {
namespace {

TEST(ContractParser, MutatedInputEncodesValidlyOrThrowsWithLineNumber) {
  const std::string valid_contract =
      "[[handle]]\ntype = 'A'\nrelease = ['drop']\nuse = ['run(2[3])', 'a_*']\n";
  EXPECT_EQ(contracts::encode_contracts(contracts::parse_contracts(valid_contract, "f"), true),
            ",TA,Rdrop,Ucdrun,Uaaa_*");
  std::mt19937 generator(1);
  for (int iteration = 0; iteration < 3000; ++iteration) {
    std::string text = valid_contract;
    text[generator() % text.size()] = static_cast<char>(' ' + (generator() % 95));
    try {
      ASSERT_THAT(contracts::encode_contracts(contracts::parse_contracts(text, "f"), true),
                  testing::MatchesRegex("(,[TRU][a-zA-Z0-9_]+\\*?)+"));
    } catch (const std::runtime_error& error) {
      ASSERT_THAT(error.what(), testing::MatchesRegex("f:[1-5]: .*"));
    }
  }
}

}  // namespace
}  // namespace whofreed
