package dev.slotrun.app.mcp;

import dev.slotrun.Cancellation;
import dev.slotrun.app.call.CallRequest;
import io.modelcontextprotocol.spec.McpSchema;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * A message a line, each on a thread of its own. The SDK's own transport would read numbers as doubles.
 */
final class Stdio {
    private final McpService service;
    private final McpService.Client client;
    private final OutputStream out;

    Stdio(McpService service, String user, OutputStream out) {
        this.service = service;
        this.out = new BufferedOutputStream(out);
        client = new McpService.Client(user, "");
    }

    /** Returns once the input has ended, and all that it asked has been answered. */
    void serve(InputStream input) throws IOException {
        InputStream in = new BufferedInputStream(input, 1 << 16);
        try (ExecutorService threads = Executors.newCachedThreadPool()) {
            for (int next = 0; next >= 0; ) {
                var line = new ByteArrayOutputStream();
                while ((next = in.read()) >= 0 && next != '\n') {
                    if (line.size() <= CallRequest.MAX_BYTES) {
                        line.write(next);
                    }
                }
                if (line.size() > CallRequest.MAX_BYTES) {
                    send(McpService.unreadable(McpSchema.ErrorCodes.INVALID_REQUEST, "a message holds at most 32 MiB"));
                } else if (line.size() > 1) {
                    threads.execute(() -> answer(line.toByteArray()));
                }
            }
        }
    }

    private void answer(byte[] message) {
        Cancellation cancelled = new Cancellation();
        service.answer(client, _ -> true, message, cancelled)
                .filter(_ -> !cancelled.isCancelled())
                .ifPresent(this::send);
    }

    private synchronized void send(Object response) {
        try {
            Wire.write(response, out);
            out.write('\n');
            out.flush();
        } catch (IOException closed) {
            throw new UncheckedIOException(closed);
        }
    }
}
