#include "agent/contracts/contract_table.h"

#include <gtest/gtest.h>

namespace whofreed::agent::contracts {
namespace {

TEST(ContractTable, LinksKnownOwnerAndIgnoresUnknownOwner) {
  load_contracts(",TGraph,Rgraph_free,TNode,OGraph,Rnode_free,TEdge,OMissing,Redge_free");
  EXPECT_EQ(find_function("graph_free")->type->owner_type, nullptr);
  EXPECT_EQ(find_function("node_free")->type->owner_type, find_function("graph_free")->type);
  EXPECT_EQ(find_function("edge_free")->type->owner_type, nullptr);
}

}  // namespace
}  // namespace whofreed::agent::contracts
