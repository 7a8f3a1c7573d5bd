package dev.slotrun.app.call;

import dev.slotrun.WorkFolder;
import dev.slotrun.app.execute.LiveOutput;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Tab;
import dev.slotrun.egress.Egress;
import dev.slotrun.http.ErrorShape;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.HttpError;
import dev.slotrun.http.Multipart;
import dev.slotrun.http.Route;
import java.io.IOException;

/** {@code POST /api/run}. */
public record CallRoute(Calls calls, Egress egress) implements Route {
    /** Beside what reading it takes: its input as a value, or a file decoded. */
    private static final int COPIES = 1;

    @Override
    public void answer(Exchange exchange) throws IOException {
        exchange.refuseAs(ErrorShape.JSON);
        var caller = new LiveOutput(exchange);
        Calls.Intake intake = folder -> {
            CallRequest request = read(exchange, folder);
            caller.watch();
            return exchange.bearer().isPresent() ? request.withPublicHostsOnly(egress.openToAll()) : request;
        };
        try {
            caller.reply(
                    200,
                    calls.run(exchange.user(), intake, caller, caller.gone()).toJson());
        } catch (HttpError refusal) {
            if (!caller.hasBegun()) {
                throw refusal;
            }
            caller.reply(refusal.status(), JsonText.object("error", refusal.getMessage()));
        }
    }

    private static CallRequest read(Exchange exchange, WorkFolder folder) throws IOException {
        if (Multipart.isBodyOf(exchange)) {
            return CallForm.read(exchange, folder);
        }
        if (exchange.bodyLength() > CallRequest.MAX_BYTES) {
            throw new HttpError(413, "the body is over the limit of 32 MiB; send large files as multipart/form-data");
        }
        byte[] body = exchange.body(CallRequest.MAX_BYTES, COPIES);
        Tab.add(JsonText.heapOnceRead(body));
        return CallRequest.parse(body);
    }
}
