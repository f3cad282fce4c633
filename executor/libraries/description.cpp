#include "executor/libraries/description.h"

#include <fmt/core.h>

#include <vector>

#include "common/text.h"

namespace sandgate::executor {

std::string describe_runtime(const Json& found, const Settings& settings) {
  std::vector<std::string> libraries;
  for (const auto& [name, version] : found["libraries"].members()) {
    const std::string& full = version.as_string();
    libraries.push_back(name + " " + full.substr(0, full.find('.', full.find('.') + 1)));
  }
  std::vector<std::string> tools;
  for (const Json& name : found["tools"].items()) {
    tools.push_back(name.as_string());
  }
  std::string text = fmt::format("python: Python {} in IPython's shell, with {}.\n",
                                 found["python"].as_string(), join(libraries, ", "));
  if (const std::string& node = found["node"].as_string(); !node.empty()) {
    text += fmt::format("node: Node.js {}, with require, import and top-level await.\n", node);
  }
  text += fmt::format("bash: with {}.\n", tools.empty() ? "core utilities" : join(tools, ", "));
  text +=
      "In Python and Node the last expression is printed. matplotlib figures that are shown or "
      "left open are saved as figure_N.png, and have fonts for every script. plotly figures can be "
      "saved only as HTML.\n";
  if (settings.packages.enabled) {
    text += "pip install and npm install work, and their packages stay with the workspace.\n";
  }
  return text;
}

}  // namespace sandgate::executor
