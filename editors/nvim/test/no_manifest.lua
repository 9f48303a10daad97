-- End-to-end test of the plugin in a package without a manifest, up to its first gate.

local t = require('harness')

local MESSAGE = "'A parcel must weigh something.'"

assert(os.remove(t.MANIFEST))
assert(os.remove('test/due_date_test.dart') and os.remove('lib/due_date.dart'))
vim.fn.writefile({ '.dart_tool/' }, '.gitignore')
local commit = '-c user.name=a -c user.email=a@example.com -c commit.gpgsign=false commit -ma'
for _, arguments in ipairs({ 'init -b main', 'add .', commit }) do
  t.assert_equal(vim.system(vim.split('git ' .. arguments, ' ')):wait().code, 0)
end
vim.lsp.enable('dart_gates')

t.run_step('the lens of a library file shows its survivors as information', function()
  t.weaken_test()
  t.open_file(t.GATE)
  t.assert_equal(require('dart_gates').statusline(), '')
  t.wait_for_run(function()
    vim.lsp.get_clients()[1]:exec_cmd(t.request_lens_commands()[1])
  end)
  t.wait_for_survivors({ '5000', MESSAGE, '>=' })
  local severity = t.get_diagnostics(t.GATE, 'mutant-survived')[1].severity
  t.assert_equal(severity, vim.diagnostic.severity.INFO)
  t.wait_for_statusline('Mutants: 3 survivors')
end)

t.run_step('an added test is shown, and run on save marks the file as errored', function()
  vim.cmd('DartGates on-save on')
  vim.api.nvim_win_set_cursor(0, { 11, 0 })
  t.select_code_action('Add a failing test')
  t.wait_until('the cursor to be on the new test', function()
    return vim.api.nvim_get_current_line():find("test('kills", 1, true)
  end)
  t.write_buffer()
  t.wait_for_statusline('Mutants: errored')
  local lens = t.request_lens_commands()[2]
  t.assert_contains(lens.title, 'errored: the test "kills EqualityOperator')
  vim.lsp.get_clients()[1]:exec_cmd(lens)
  local log = table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), '\n')
  t.assert_contains(log, 'Check a result that this change would alter')
  vim.cmd.close()
end)

t.run_step('a crashed server restarts with its settings', function()
  local client_id = vim.lsp.get_clients()[1].id
  vim.uv.kill(vim.api.nvim_get_proc_children(vim.fn.getpid())[1], 'sigkill')
  t.wait_for_notification('the server has crashed')
  t.wait_until('a new server', function()
    local client = vim.lsp.get_clients({ bufnr = 0 })[1]
    return client and client.id ~= client_id
  end)
  t.wait_for_statusline('Mutants: errored')
  t.replace_text("fail('Check a result that this change would alter.');", t.BOUNDARY_ASSERTION)
  t.write_buffer()
  t.wait_for_statusline('Mutants: 1 survivor')
  vim.cmd('DartGates on-save off')
end)

t.run_step(':DartGates changed and package report their scope, and clear discards it', function()
  vim.cmd('DartGates clear')
  t.wait_for_statusline('')
  t.open_file(t.GATE)
  t.replace_text('  return 0;', '  return 0 * 1 * 2;')
  local message = t.run_subcommand('changed main').message
  t.assert_contains(message, 'survivors on the lines changed since main')
  local survivors = t.get_diagnostics(t.GATE, 'mutant-survived')
  t.assert_equal({ survivors[1].lnum, survivors[#survivors].lnum }, { 22, 22 })
  t.assert_contains(t.run_subcommand('package').message, 'survivors in 4 files')
end)

t.run_step(':DartGates gate prompts for both fields and writes the manifest', function()
  local inputs = { 'The fee', 'Wrong charges' }
  rawset(vim.ui, 'input', function(_, on_confirm)
    on_confirm(table.remove(inputs, 1))
  end)
  vim.cmd('DartGates gate')
  t.wait_for_notification('added the gate')
  local expected = { { path = t.GATE, decides = 'The fee', impact = 'Wrong charges' } }
  t.assert_equal(vim.json.decode(t.read_file(t.MANIFEST)).gates, expected)
  t.assert_batch_exit_code('check', 0)
end)

t.run_step('a line with many survivors has a short list of code actions', function()
  local survivors = vim.tbl_filter(function(diagnostic)
    return diagnostic.lnum == 22
  end, t.get_diagnostics(t.GATE, 'mutant-survived'))
  assert(#survivors > 2, 'expected more than 2 survivors, got ' .. #survivors)
  vim.api.nvim_win_set_cursor(0, { 23, 0 })
  t.assert_equal(#t.select_code_action('equivalentMutants'), 5)
end)

t.run_step('the server exits on shutdown', t.stop_servers)
