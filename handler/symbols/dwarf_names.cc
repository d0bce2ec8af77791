#include "handler/symbols/dwarf_names.h"

#include <dwarf.h>

#include "handler/symbols/demangle.h"

namespace epitaph {
namespace {

constexpr int kMaxReferences = 8;
constexpr int kMaxScopes = 64;
constexpr int kMaxNestedFunctions = 8;

const char* text_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

// Only a function's first declaration stands within its namespace and class.
Dwarf_Die declaration_of(Dwarf_Die die) {
  for (int count = 0; count < kMaxReferences; ++count) {
    Dwarf_Attribute link;
    Dwarf_Die earlier;
    if (!(dwarf_attr(&die, DW_AT_abstract_origin, &link) ||
          dwarf_attr(&die, DW_AT_specification, &link)) ||
        !dwarf_formref_die(&link, &earlier)) {
      break;
    }
    die = earlier;
  }
  return die;
}

// Moves to the child that is `inner` or holds it. Entries know their children but not their
// parents.
bool step_towards(Dwarf_Die& scope, const Dwarf_Die& inner) {
  Dwarf_Die child;
  if (dwarf_child(&scope, &child) != 0) return false;
  do {
    scope = child;
  } while (dwarf_siblingof(&scope, &child) == 0 && child.addr <= inner.addr);
  return true;
}

}  // namespace

std::string DwarfNames::name(Dwarf_Die die, int depth) {
  for (const unsigned attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
    if (const char* mangled = text_of(die, attribute)) return demangled(mangled);
  }
  const char* own = text_of(die, DW_AT_name);
  if (!own) return {};
  const Dwarf_Die declaration = declaration_of(die);
  if (!scopes_.contains(declaration.addr))
    scopes_[declaration.addr] = scopes_of(declaration, depth);
  return scopes_[declaration.addr] + demangled(own);
}

std::string DwarfNames::scopes_of(Dwarf_Die declaration, int depth) {
  std::string prefix;
  Dwarf_Die scope;
  if (depth > kMaxNestedFunctions || !dwarf_diecu(&declaration, &scope, nullptr, nullptr))
    return {};
  for (int count = 0;
       count < kMaxScopes && step_towards(scope, declaration) && scope.addr != declaration.addr;
       ++count) {
    const int tag = dwarf_tag(&scope);
    const char* own = text_of(scope, DW_AT_name);
    if (tag == DW_TAG_subprogram) {
      prefix = name(scope, depth + 1) + "::";
    } else if (tag == DW_TAG_namespace) {
      prefix += demangled(own ? own : "(anonymous namespace)") + "::";
    } else if (tag != DW_TAG_lexical_block) {
      prefix += demangled(own && *own != '<' ? own : "{lambda}") + "::";
    }
  }
  return prefix;
}

}  // namespace epitaph
