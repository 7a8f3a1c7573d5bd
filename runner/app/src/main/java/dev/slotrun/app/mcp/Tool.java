package dev.slotrun.app.mcp;

import dev.slotrun.Cancellation;
import io.modelcontextprotocol.spec.McpSchema;

/** A tool that gets its arguments as the bytes of their JSON, so that no digit changes on the way. */
interface Tool {
    McpSchema.Tool description();

    /** A refusal is an {@link dev.slotrun.http.HttpError}. */
    McpSchema.CallToolResult call(String user, byte[] arguments, Cancellation gone);
}
