if vim.g.loaded_dart_gates or vim.fn.has('nvim-0.11') == 0 then
  return
end
vim.g.loaded_dart_gates = true

vim.api.nvim_create_user_command('DartGates', function(options)
  require('dart_gates.ex_command').execute_subcommand(options.fargs)
end, {
  nargs = '*',
  bar = true,
  desc = 'Run or inspect the mutants and gates of a Dart package',
  complete = function(lead, line, cursor)
    return require('dart_gates.ex_command').complete_arguments(lead, line:sub(1, cursor))
  end,
})

-- An autocommand, because the user's `on_attach` would replace one in the LSP configuration.
vim.api.nvim_create_autocmd('LspAttach', {
  group = vim.api.nvim_create_augroup('dart_gates', {}),
  callback = function(event)
    local client = vim.lsp.get_client_by_id(event.data.client_id)
    if client and client.name == 'dart_gates' then
      require('dart_gates.prompts').install_prompts(client)
      require('dart_gates.lenses').enable_lenses(event.buf)
    end
  end,
})
