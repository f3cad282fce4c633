#include <fmt/core.h>
#include <sys/stat.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <list>

#include "common/text.h"
#include "executor/egress/proxy.h"
#include "gateway/admin/commands.h"
#include "gateway/base/installation.h"
#include "gateway/base/version.h"
#include "gateway/execution/egress/program.h"
#include "gateway/main/serve.h"
#include "gateway/web/commands.h"

namespace sandgate::cli {
namespace {

struct Registered {
  Command command;
  CLI::App* parser;
};

// Adds the words of `path` that are not subcommands yet.
CLI::App* parser_for(CLI::App& program, std::string_view path) {
  CLI::App* parser = &program;
  for (const std::string_view word : split(path, ' ')) {
    parser->require_subcommand(1);
    const auto known = parser->get_subcommands(
        [word](const CLI::App* child) { return child->get_name() == word; });
    if (parser != &program && known.empty()) {
      const std::string& listed = parser->get_description();
      parser->description(listed + (listed.empty() ? "" : ", ") + std::string(word));
    }
    parser = known.empty() ? parser->add_subcommand(std::string(word)) : known.front();
  }
  return parser;
}

Registered add_command(CLI::App& program, Command command) {
  command.options.push_back({"--data", "The data folder (default: ~/.local/share/sandgate)"});
  command.options.push_back(
      {"--config", "The settings (default: ~/.config/sandgate/sandgate.toml, if it exists)"});
  CLI::App* parser = parser_for(program, command.path);
  parser->description(command.summary);
  parser->footer(command.example.empty() ? "" : "Example:\n  " + command.example);
  for (const Option& option : command.options) {
    if (option.kind == Option::Kind::kFlag) {
      parser->add_flag(option.name)->description(option.help);
    } else {
      parser->add_option(option.name)
          ->description(option.help)
          ->required(option.kind == Option::Kind::kRequired);
    }
  }
  return {std::move(command), parser};
}

// A command with others under it, such as `route`, runs when none of those is named.
void allow_own_arguments(const Registered& parent) {
  if (parent.parser->get_subcommands({}).empty()) {
    return;
  }
  parent.parser->require_subcommand(0, 1);
  parent.parser->description(parent.command.summary);
  for (const Option& option : parent.command.options) {
    parent.parser->get_option(option.name)->required(false);
  }
}

Status invoke(const Registered& chosen) {
  std::map<std::string, std::string, std::less<>> given;
  for (const Option& option : chosen.command.options) {
    const CLI::Option* parsed = chosen.parser->get_option(option.name);
    if (parsed->count() > 0) {
      given[option.name] = parsed->results().empty() ? "" : parsed->results().back();
    } else if (option.kind == Option::Kind::kRequired) {
      return fail(Code::kInvalid, option.name + " is required");
    }
  }
  const auto value = [&given](const char* name) { return given.contains(name) ? given[name] : ""; };
  TRY(Config config, base::load_config(value("--config")));
  TRY(std::string data_folder, base::choose_data_folder(value("--data"), config));
  return chosen.command.run({std::move(given), std::move(config), std::move(data_folder)});
}

int run(int argc, char** argv) {
  CLI::App program("Sandgate: one endpoint and one balance for every model", "sandgate");
  program.set_version_flag("--version", fmt::format("sandgate {}", base::version()));
  program.footer("Start with:\n  sandgate serve\nEvery command has --help.");
  std::list<Registered> commands;
  for (const auto list : {serve_commands, host_commands, doctor_commands, runtime_commands,
                          account_commands, web_commands, catalogue_commands, routing_commands,
                          evaluation_commands, master_key_commands, storage_commands}) {
    for (Command& command : list()) {
      commands.push_back(add_command(program, std::move(command)));
    }
  }
  std::ranges::for_each(commands, allow_own_arguments);
  CLI11_PARSE(program, argc, argv);
  const auto chosen = std::find_if(commands.rbegin(), commands.rend(),
                                   [](const Registered& each) { return each.parser->parsed(); });
  if (const Status status = invoke(*chosen); !status) {
    std::fflush(stdout);
    fmt::print(stderr, "sandgate: {}\n", status.error().message);
    return 1;
  }
  return 0;
}

}  // namespace
}  // namespace sandgate::cli

int main(int argc, char** argv) {
  if (argc == 1 && std::string_view(argv[0]) == sandgate::executor::kEgressProgramName) {
    return sandgate::egress::run_program();
  }
  umask(S_IRWXG | S_IRWXO);
  // Both would end the process where an error from write() is wanted.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return sandgate::cli::run(argc, argv);
}
