// Prints two things that opencode otherwise keeps to itself: what its subagents use, and that it means to sleep
// until a spent quota returns. Standard output may carry the ACP protocol, so both go to standard error.
import { writeSync } from "node:fs"

const LONGEST_WAIT_MS = 15 * 60 * 1000

const print = (event) => writeSync(2, `\n${JSON.stringify(event)}\n`)

export const Reqbot = async () => {
  // These limit opencode's own install at its start, which is over now. The agent's npm must not inherit them.
  delete process.env.npm_config_fetch_retries
  delete process.env.npm_config_fetch_timeout
  return {
    event: async ({ event: { properties } }) => {
      const { part, status } = properties ?? {}
      if (part?.type === "step-finish") {
        const { input, output, reasoning, cache } = part.tokens
        const input_tokens = input + cache.read + cache.write
        print({ type: "reqbot.usage", input_tokens, output_tokens: output + reasoning, cost_usd: part.cost })
      }
      if (status?.type === "retry" && status.next - Date.now() > LONGEST_WAIT_MS) {
        const message = `${status.message} (resets at ${new Date(status.next).toISOString()})`
        print({ type: "reqbot.error", message })
      }
    },
  }
}
