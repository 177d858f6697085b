# Completion for bash.
_whofreed() {
  local word=${COMP_WORDS[COMP_CWORD]} subcommand= candidates= i
  for ((i = 2; i < COMP_CWORD; i++)); do
    if [[ ${COMP_WORDS[i]} == -- ]]; then
      if declare -F _command_offset >/dev/null; then _command_offset $((i + 1)); fi
      return
    fi
  done
  if ((COMP_CWORD > 1)); then subcommand=${COMP_WORDS[1]}; fi
  case $subcommand:${COMP_WORDS[COMP_CWORD - 1]}:$word in
    # BEGIN GENERATED from src/config/options.cpp by tests/unit/option_docs_test.cpp
    :*:-*) candidates='--help --version' ;;
    :*) candidates='run hunt inspect report' ;;
    run:--guards:*) candidates='auto mprotect off' ;;
    run:--guard-edge:*) candidates='aligned-end end start' ;;
    run:*:-*) candidates='--help --exact --gpu --halt --core --gdb --timeout --no-fill --guards --guard-edge --guard-memory --shield --shield-memory --collections --delays --seed --watch --leaks --contract --json --log --error-exitcode --debuginfod --config --print-suppressions' ;;
    hunt:*:-*) candidates='--help --budget --timeout --jobs --seed --leaks --contract --json --log --error-exitcode --debuginfod --config --print-suppressions' ;;
    inspect:*:-*) candidates='--help --json --log --error-exitcode --debuginfod --config --print-suppressions' ;;
    report:--format:*) candidates='text html sarif junit json' ;;
    report:*:-*) candidates='--help --format --output --error-exitcode --config --print-suppressions' ;;
    # END GENERATED
  esac
  mapfile -t COMPREPLY < <(compgen -W "$candidates" -- "$word")
}
complete -o default -F _whofreed whofreed
