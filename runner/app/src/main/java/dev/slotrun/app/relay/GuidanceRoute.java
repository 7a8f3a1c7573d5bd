package dev.slotrun.app.relay;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.guidance.Guidance;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.HttpError;
import dev.slotrun.http.Route;
import java.io.IOException;

/** {@code GET /api/guidance/{name}}. */
public final class GuidanceRoute implements Route {
    static final String UNKNOWN = "there is no such guidance; ask for " + String.join(" or ", Guidance.NAMES);

    @Override
    public void answer(Exchange exchange) throws IOException {
        String text = Guidance.named(exchange.pathParameter("name")).orElseThrow(() -> new HttpError(404, UNKNOWN));
        exchange.send(200, "text/markdown; charset=utf-8", text.getBytes(UTF_8));
    }
}
