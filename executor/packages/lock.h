// The packages of one workspace: what was asked for, and the exact versions that this gave.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "executor/sandboxes.h"

namespace sandgate::executor {

enum class Ecosystem : std::uint8_t { kPython, kNode };

struct PackageSet {
  Ecosystem ecosystem = Ecosystem::kPython;
  std::vector<std::string> asked;  // Sorted.
  std::vector<std::string> pins;
  // npm's lock file without its URLs, which fixes the indirect dependencies too. Only npm reads it.
  std::string npm_lock;
  bool is_pinned = true;  // False from a change of `asked` until it is installed.
  std::string warning;    // From that installation. It is not stored.

  [[nodiscard]] const char* ecosystem_name() const;
};

// A name with an optional version. Never a URL, a path, an alias or a flag.
bool is_package_spec(Ecosystem ecosystem, std::string_view spec);

// The package's name in a spec, in the form in which its registry compares names.
std::string identity_of(Ecosystem ecosystem, std::string_view spec);

struct PackageLock {
  // Takes the output of text(), or an empty text.
  static Result<PackageLock> parse(const std::string& text);
  [[nodiscard]] std::string text() const;

  // A spec replaces an earlier one for the same package, unless it is a bare name. "pip:" or
  // "npm:" in front overrides the registry that the language implies. "remove:" in front of it
  // all takes the package out.
  Status add(const std::vector<std::string>& specs, Language language);

  std::array<PackageSet, 2> sets{{{Ecosystem::kPython}, {Ecosystem::kNode}}};
};

}  // namespace sandgate::executor
