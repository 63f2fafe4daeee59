import type { engineCommands } from '../../../shared/commands/index.ts';
import type { Bytes } from '../bytes.ts';
import { commandNamed, indexHandlers } from '../command.ts';
import type { Call, CommandCall, StepCall, StepRedis } from '../engine.ts';
import { type Reply, ReplyError } from '../reply.ts';
import type { Topics } from '../topics.ts';
import { dataHandlers } from './commands/data.ts';
import { publishingHandlers } from './commands/publishing.ts';
import { scriptHandlers } from './commands/scripts.ts';
import { Blocked, type Context, type Handler, type Handlers } from './handler.ts';
import type { Keyspace } from './keyspace.ts';
import type { Scripting } from './scripting/scripting.ts';

const handlers = indexHandlers<Handler>({
  ...dataHandlers,
  ...publishingHandlers,
  ...scriptHandlers,
} satisfies Handlers<typeof engineCommands>);

/** Runs calls against the keyspace, and turns what they throw into replies. */
export class Executor implements Context {
  constructor(
    private readonly keyspace: Keyspace,
    readonly topics: Topics,
    readonly scripting: Scripting,
    readonly publish: (channel: Bytes, data: Bytes) => number,
  ) {}

  execute(call: Call): Reply {
    const outcome = this.attempt(call);
    return outcome instanceof Blocked ? null : outcome;
  }

  attempt(call: Call): Reply | Blocked {
    try {
      return call.step ? this.runStep(call) : this.runCommand(call);
    } catch (error) {
      if (error instanceof ReplyError) return error;
      throw error;
    }
  }

  private runCommand(call: CommandCall): Reply | Blocked {
    try {
      return handlers[call.command.index](this.keyspace, call.args, this);
    } finally {
      this.keyspace.commit(call);
    }
  }

  private runStep({ step, keys, args }: StepCall): Reply {
    return step.run(this.redis, keys, args);
  }

  private readonly redis: StepRedis = (name, ...args) =>
    this.runCommand({ command: commandNamed(name), args }) as Reply;
}
