package dev.slotrun.app.mcp;

import dev.slotrun.Cancellation;
import dev.slotrun.app.call.CallRequest;
import dev.slotrun.app.call.Calls;
import dev.slotrun.app.tenants.Callers;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Tab;
import dev.slotrun.egress.Egress;
import dev.slotrun.http.ErrorShape;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.Route;
import dev.slotrun.relay.RelayService;
import io.modelcontextprotocol.spec.McpSchema;
import io.modelcontextprotocol.spec.McpSchema.JSONRPCResponse;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** {@code POST /mcp}: Streamable HTTP with one JSON reply to each request. A session is only a name, so nothing is stored. */
public final class McpRoute implements Route, AutoCloseable {
    private static final String SESSION = "Mcp-Session-Id";
    /** Its arguments, and their input as a value. */
    private static final int COPIES = 2;

    private final Calls calls;
    private final Egress egress;
    private final RelayService relays;
    private final Cancellation closed = new Cancellation();
    private @Nullable McpService service;

    public McpRoute(Calls calls, Egress egress, RelayService relays) {
        this.calls = calls;
        this.egress = egress;
        this.relays = relays;
    }

    @Override
    public void answer(Exchange exchange) throws IOException {
        exchange.refuseAs(ErrorShape.JSON);
        var client = new McpService.Client(exchange.user(), exchange.header(SESSION, ""));
        byte[] body = exchange.body(CallRequest.MAX_BYTES, COPIES);
        Tab.add(JsonText.heapOnceRead(body));
        Cancellation gone = new Cancellation();
        exchange.onDisconnect(gone::cancel);
        Optional<Object> response;
        try (var _ = closed.onCancel(gone::cancel)) {
            response = service().answer(client, Callers.relaysOf(exchange), body, gone);
        }
        if (response.isEmpty()) {
            exchange.sendEmpty(202);
            return;
        }
        if (response.get() instanceof JSONRPCResponse answered
                && answered.result() instanceof McpSchema.InitializeResult) {
            exchange.setHeader(SESSION, UUID.randomUUID().toString());
        }
        OutputStream out = exchange.buffered(response.get() instanceof JSONRPCResponse ? 200 : 400, "application/json");
        Wire.write(response.get(), out);
        out.close();
    }

    /** Callers that still wait for a run get its id and its status. */
    @Override
    public void close() {
        closed.cancel();
    }

    /** Made at the first call, so that a service with no assistants never loads the SDK. */
    private synchronized McpService service() {
        if (service == null) {
            service = new McpService(calls, egress, relays);
        }
        return service;
    }
}
