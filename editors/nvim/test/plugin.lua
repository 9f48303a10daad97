-- End-to-end test of the plugin: report survivors, kill two, allow one, and pass the batch command.

local t = require('harness')

local MESSAGE = "'A parcel must weigh something.'"

vim.lsp.enable('dart_gates')

---@param reason string? nil cancels the prompt
local function allow_with_reason(reason)
  local was_prompted = false
  rawset(vim.ui, 'input', function(_, on_confirm)
    was_prompted = true
    on_confirm(reason)
  end)
  t.select_allow_action()
  assert(was_prompted, 'the quick-fix did not prompt for a reason')
end

t.run_step(':DartGates completes arguments and reports usage errors', function()
  local completions = vim.fn.getcompletion('DartGates c', 'cmdline')
  t.assert_equal(completions, { 'cancel', 'changed', 'clear', 'coverage' })
  t.assert_equal(vim.fn.getcompletion('DartGates on-save ', 'cmdline'), { 'off', 'on' })
  t.assert_equal(vim.fn.getcompletion('DartGates mutate ', 'cmdline'), {})
  for line, expected_message in pairs({
    ['mutat'] = 'unknown command "mutat"',
    ['on-save yes'] = 'on-save takes off or on',
    ['all'] = 'no server is running',
  }) do
    vim.cmd('DartGates ' .. line)
    t.assert_contains(t.notifications[#t.notifications], expected_message)
  end
end)

t.run_step('the server attaches to Dart and the manifest, not to other JSON', function()
  vim.cmd.edit('other.json')
  local other_bufnr = vim.api.nvim_get_current_buf()
  t.open_file(t.MANIFEST)
  t.open_file(t.GATE)
  t.assert_equal(#vim.lsp.get_clients({ bufnr = other_bufnr }), 0)
  t.assert_equal(#vim.lsp.get_clients(), 1)
  t.wait_for_statusline('Gates: 2 to run')
end)

t.run_step('a package outside the working directory gets a server only if it has gates', function()
  local dependency = vim.fs.dirname(vim.fn.getcwd()) .. '/fakes/test/lib/test.dart'
  assert(vim.uv.fs_stat(dependency))
  t.assert_equal(require('dart_gates.root').find_root(dependency), nil)
end)

t.run_step(':DartGates all passes on the example', function()
  t.assert_equal(t.run_subcommand('all').passed, true)
  t.wait_for_statusline('Gates: 2 passing')
end)

t.run_step('a save runs nothing by default, and :DartGates mutate shows the survivors', function()
  t.weaken_test()
  t.wait_for_statusline('Gates: out of date')
  t.assert_equal(t.run_subcommand('mutate').passed, false)
  t.wait_for_survivors({ '5000', MESSAGE, '>=' })
  t.wait_for_statusline('Gates: 3 survivors')
  t.assert_contains(vim.fn.execute('DartGates status'), 'lib/due_date.dart: 8/8 lines')
end)

t.run_step(':DartGates survivors fills the quickfix list', function()
  vim.cmd('DartGates survivors')
  local locations = vim.tbl_map(function(item)
    return ('%s:%d:%d'):format(
      vim.fn.fnamemodify(vim.fn.bufname(item.bufnr), ':.'),
      item.lnum,
      item.col
    )
  end, vim.fn.getqflist())
  t.assert_equal(locations, { 'lib/fee.dart:3:26', 'lib/fee.dart:9:25', 'lib/fee.dart:11:29' })
  vim.cmd.cclose()
end)

t.run_step('a code lens saves the buffers and runs the gate', function()
  t.open_file(t.TEST)
  t.replace_text('// boundary', '// the boundary')
  t.open_file(t.GATE)
  t.wait_for_run(function()
    vim.lsp.get_clients()[1]:exec_cmd(t.request_lens_commands()[1])
  end)
  t.assert_contains(t.read_file(t.TEST), '// the boundary')
end)

t.run_step('with run on save, a stronger test clears its survivors', function()
  vim.cmd('DartGates on-save on')
  t.open_file(t.TEST)
  t.replace_text('// the boundary', t.BOUNDARY_ASSERTION)
  t.write_buffer()
  t.wait_for_statusline('Gates: 1 survivor')
  t.wait_for_survivors({ MESSAGE })
end)

t.run_step('a cancelled or blank reason changes nothing', function()
  allow_with_reason(nil)
  allow_with_reason('  ')
  t.wait_for_notification('"reason" must not be empty')
  t.assert_equal(vim.bo[vim.fn.bufadd(t.MANIFEST)].modified, false)
  t.assert_batch_exit_code('mutation-result', 1)
end)

t.run_step('allowing with a reason saves the manifest, and mutation-result passes', function()
  local reason = 'The "wording" is | no %s promise \\ to é'
  allow_with_reason(reason)
  t.wait_until('the saved manifest', function()
    return t.read_file(t.MANIFEST):find('equivalentMutants')
  end)
  local allowances = vim.json.decode(t.read_file(t.MANIFEST)).gates[1].equivalentMutants
  t.assert_equal({ #allowances, allowances[1].reason }, { 1, reason })
  t.wait_for_notification('allowed the mutant')
  t.wait_for_survivors({})
  t.assert_batch_exit_code('mutation-result', 0)
end)

t.run_step(':DartGates coverage outlasts its own save, and makes the status passing', function()
  t.wait_for_statusline('Gates: coverage out of date')
  t.open_file(t.TEST)
  t.replace_text('void main() {', 'void main() { // unsaved')
  t.assert_equal(t.run_subcommand('coverage').passed, true)
  t.wait_for_statusline('Gates: 2 passing')
end)

t.run_step('a failing unrelated test ends the passing status until a run passes', function()
  local file = 'test/other_test.dart'
  local source = { "import 'package:test/test.dart';", "void main() => test('adds', () => fail(''));" }
  vim.fn.writefile(source, file)
  t.assert_equal(t.run_subcommand('all').passed, false)
  t.wait_for_notification('mutation was not run')
  t.wait_for_statusline('Gates: 1 problem')
  local diagnostic = t.get_diagnostics(file, 'tests-failed')[1]
  t.assert_equal(diagnostic.lnum, 1)
  t.assert_contains(diagnostic.message, 'the test "adds" fails')
  vim.fn.delete(file)
  t.assert_equal(t.run_subcommand('coverage').passed, true)
  t.wait_for_statusline('Gates: 2 passing')
end)

t.run_step(':DartGates cancel stops a run', function()
  vim.cmd('DartGates on-save off')
  t.open_file(t.TEST)
  t.replace_text(
    'void main() {',
    "void main() {\n  test('hangs', () => Future.delayed(Duration(hours: 1)));"
  )
  local result = t.wait_for_run(function()
    vim.cmd('DartGates mutate')
    t.wait_for_statusline('Gates: running')
    vim.cmd('DartGates cancel')
  end)
  t.assert_equal(result.cancelled, true)
  t.wait_for_notification('cancelled 1 run')
end)

t.run_step(':checkhealth reports no error or warning', function()
  vim.cmd('silent checkhealth dart_gates')
  local report = table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), '\n')
  t.assert_contains(report, 'Package checkout: 2 gates')
  assert(not report:find('ERROR') and not report:find('WARNING'), report)
end)

t.run_step('the help describes every subcommand', function()
  for _, name in ipairs(vim.fn.getcompletion('DartGates ', 'cmdline')) do
    vim.cmd.help(':DartGates-' .. name)
    t.assert_contains(vim.api.nvim_get_current_line(), '*:DartGates-' .. name .. '*')
  end
end)

t.run_step('the server exits on shutdown', t.stop_servers)
