// Finding the terms and the titles that match a pattern.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "server/store/records.h"
#include "server/store/sql.h"

namespace epitaph {

// Matches text in any ASCII letter case. '*' stands for any text, and '\' takes the next character
// literally.
struct Pattern {
  std::string glob;
};

std::vector<uint32_t> terms_matching(sql::Connection& sql, Field field, const Pattern& pattern);
std::vector<uint32_t> titles_matching(sql::Connection& sql, const Pattern& pattern);

// No index serves a pattern that starts with '*'. So the values of each full block of codes are
// stored again as one text, in which a search rules out the whole block.
inline constexpr uint32_t kBlockTerms = 1024;

// Saves the block that the code is in: once it is full, and whenever it loses a term.
void save_term_block(sql::Connection& sql, Term term);

}  // namespace epitaph
