import { describe, expect, it } from 'vitest';
import { startGateway } from '../support/gateway.ts';

const connect = async (limits) => (await startGateway({ limits })).connect();

describe("the embedded engine's Lua sandbox", () => {
  it.each([
    ['a loop', 'while true do end'],
    ['a loop that catches errors', 'while true do pcall(function() while true do end end) end'],
    ['an error handler', 'xpcall(error, function() while true do end end)'],
    ['a coroutine', 'coroutine.resume(coroutine.create(function() while true do end end))'],
    ['a loop of commands', 'while true do redis.pcall("GET", "k") end'],
    ['string.find', 'pcall(string.find, ("a"):rep(500), (".*"):rep(20) .. "b")'],
    ['string.match', 'return (("a"):rep(60)):match(("a?"):rep(60) .. ("a"):rep(60) .. "b")'],
    ['string.gmatch', 'for _ in (("a"):rep(500)):gmatch((".-"):rep(20) .. "b") do end'],
    ['string.gsub', 'return (("a"):rep(500)):gsub((".*"):rep(20) .. "b", "")'],
    ['a plain search', 'return (("a"):rep(4e6)):find(("a"):rep(2e6) .. "b", 1, true)'],
    ['string.rep', 'for _ = 1, 1000 do string.rep("", 2^31 - 1) end'],
    ['table.insert', 'table.insert({}, -2^31 + 1, 1)'],
    ['table.sort', 'local s, t = ("a"):rep(2e6), {} for i = 1, 1e5 do t[i] = s end table.sort(t)'],
  ])('stops %s at the time limit, keeps its writes and runs the next script', async (_, runaway) => {
    const client = await connect({ maxScriptMs: 500 });

    const frame = await client.request('EVAL', `redis.call("SET", "k", "kept") ${runaway}`, 0);

    expect(frame).toMatchObject({ code: 'LIMIT', message: expect.stringContaining('maxScriptMs') });
    expect(await client.send('EVAL', 'return redis.call("GET", "k")', 0)).toBe('kept');
  });

  it('stops compiling at the time limit', async () => {
    const client = await connect({ maxScriptMs: 100 });

    const frame = await client.request('SCRIPT', 'LOAD', `local a return ${'a or '.repeat(200_000)}1`);

    expect(frame).toMatchObject({ code: 'LIMIT', message: expect.stringContaining('maxScriptMs') });
  });

  it("stops at the time limit while it hands a script arguments that collide in Lua's table of strings", async () => {
    const client = await connect({ maxScriptMs: 100, maxFrameBytes: 2 ** 23 });
    const colliding = Array.from({ length: 150_000 }, (_, index) => `${index}`.padStart(16, 0).replace(/./g, '$&x'));

    const frame = await client.sendRaw(JSON.stringify(['EVAL', 'return 1', 0, ...colliding]));

    expect(frame).toMatchObject({ code: 'LIMIT', message: expect.stringContaining('maxScriptMs') });
  });

  const doubled = 'local t = {("x"):rep(1000)} for _ = 1, 40 do t = {t, t} end';

  it.each([
    ['a growing string', 'local s = "x" while true do pcall(function() s = s .. s end) end'],
    ['string.rep', 'pcall(string.rep, ("x"):rep(1e4), 2e5)'],
    ['a growing table', 'local t = {} while true do t = {t, t, t, t, t, t, t, t} end'],
    ['a reply that repeats itself', `${doubled} return t`],
    ['JSON that repeats itself', `${doubled} pcall(cjson.encode, t)`],
    ['JSON that would unfold', 'pcall(cjson.decode, "[" .. ("{},"):rep(1e6) .. "1]")'],
    [
      'repeated arguments',
      'local t = {("x"):rep(1e6)} for i = 2, 5000 do t[i] = t[1] end redis.pcall("DEL", unpack(t))',
    ],
  ])('stops %s at the memory limit', async (_, runaway) => {
    const client = await connect({ maxScriptMs: 50_000, maxScriptBytes: 24 * 1024 * 1024 });

    const frame = await client.request('EVAL', runaway, 0);

    expect(frame).toMatchObject({ code: 'LIMIT', message: expect.stringContaining('maxScriptBytes') });
    expect(await client.send('EVAL', 'return 1', 0)).toBe(1);
  });

  it('survives every kind of deep nesting', async () => {
    const client = await connect({ maxScriptMs: 50_000 });
    const fails = async (script) => (await client.request('EVAL', script, 0)).message;

    expect(await fails('local function f() return 1 + f() end return f()')).toContain('stack overflow');
    expect(await fails('local function f() return (("a"):gsub("a", f)) end return f()')).toContain('stack overflow');
    expect(await fails('return (("a"):rep(3e5)):find(("a?"):rep(3e5))')).toContain('nested too deeply');
    expect(await fails('return cjson.decode(("["):rep(2000) .. ("]"):rep(2000))')).toContain('too many nested');
    expect(await fails('('.repeat(1000))).toContain('too many syntax levels');
    expect(JSON.stringify(await client.send('EVAL', 'local t = {} t[1] = t return t', 0))).toContain('stack limit');
  });

  it('goes on with a transaction, and remembers its scripts, after one was stopped', async () => {
    const client = await connect({ maxScriptMs: 500 });
    const sha = await client.send('SCRIPT', 'LOAD', 'return 7');

    const replies = await client.transact(['EVAL', 'while true do end', 0], ['EVALSHA', sha, 0]);

    expect(replies).toMatchObject([{ code: 'LIMIT' }, 7]);
  });

  it('runs no command from code that could be cut off halfway', async () => {
    const client = await connect();
    const script = 'return (("a"):rep(200)):gsub("a+b*c*d*", function() redis.call("INCR", "k") end)';

    const frame = await client.request('EVAL', script, 0);

    expect(frame).toMatchObject({ code: 'LIMIT', message: expect.stringContaining('string.gsub') });
    expect(await client.send('EXISTS', 'k')).toBe(0);
  });

  it('gives scripts no way out, and no way to leave anything behind', async () => {
    const client = await connect();
    const fails = async (script) => (await client.request('EVAL', script, 0)).message;

    for (const name of ['io', 'os', 'debug', 'require', 'dofile', 'loadstring', 'setfenv', 'newproxy', 'print']) {
      expect(await fails(`return ${name}`)).toContain(`nonexistent global variable '${name}'`);
    }
    for (const change of [
      'x = 1',
      '_G.x = 1',
      'rawset(_G, "x", 1)',
      'redis.call = 1',
      'table.insert(_G, 1)',
      'table.insert(string, 1, 1)',
      'getmetatable("").__index.len = 1',
    ]) {
      expect(await fails(change)).toContain('readonly table');
    }
    expect(await fails('setmetatable(_G, {})')).toContain('protected metatable');
    expect(await fails('\x1bLuaQ')).toContain('Error compiling script');
  });

  it('raises an error that a script can catch for JSON that is not valid', async () => {
    const client = await connect();

    expect(await client.send('EVAL', 'return {pcall(cjson.decode, "{oops")}', 0)).toEqual([
      null,
      'Expected value but found invalid JSON',
    ]);
  });

  it('forgets the oldest scripts when the cache is full', async () => {
    const client = await connect();
    const load = (number) => client.send('SCRIPT', 'LOAD', `return ${number} --${'x'.repeat(1_000_000)}`);
    const shas = [];

    for (let number = 0; number < 35; number++) shas.push(await load(number));

    expect(await client.send('SCRIPT', 'EXISTS', shas[0], shas[34])).toEqual([0, 1]);
  });
});
