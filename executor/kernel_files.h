// Reading the small text files of /proc and of cgroups.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sandgate::executor {

// Empty if it cannot be read, as when its process has just ended.
std::string read_kernel_file(int parent, const std::string& path, std::size_t max_bytes = 65'536);
// For files that can be too long to hold.
std::int64_t count_lines(int parent, const std::string& path);
// Empty if it cannot be read.
std::string read_link(int parent, const std::string& path);
// Of the file system that the folder is in.
std::int64_t bytes_used_in(int folder);
// The number after `key` at the start of a line; 0 if there is none.
std::int64_t number_after(std::string_view text, std::string_view key);

}  // namespace sandgate::executor
