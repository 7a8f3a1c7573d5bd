package dev.slotrun.app.artifact;

import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.Artifacts;
import dev.slotrun.artifacts.Delivery;
import dev.slotrun.artifacts.Downloads;
import dev.slotrun.artifacts.LoadReport;
import dev.slotrun.artifacts.Loader;
import dev.slotrun.artifacts.Progress;
import dev.slotrun.artifacts.Servers;
import dev.slotrun.base.JsonText;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.Fields;
import dev.slotrun.http.HttpError;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** {@code POST /api/artifacts/{id}/loads}. A load goes on if its caller leaves, or the server would be left reset. */
public final class LoadRoute {
    private static final int LARGEST_BODY = 64 << 10;
    private static final int HEAP_A_BODY_BYTE = 16;

    final Downloads downloads;
    private final Set<Servers.Address> listed;
    private final Loader loader;

    LoadRoute(Set<Servers.Address> listed, Downloads downloads, Delivery delivery) {
        this.listed = listed;
        this.downloads = downloads;
        this.loader = new Loader(delivery);
    }

    void answer(Exchange exchange, Artifacts artifacts, String id) throws IOException {
        exchange.query().allowOnly();
        Fields body = fields(exchange.body(LARGEST_BODY, HEAP_A_BODY_BYTE));
        Servers servers = switch (body.require("into").untyped("into")) {
            case String url -> Servers.at(url);
            case Map<?, ?> urls -> Servers.byName(new Fields(urls, "into.").asTexts());
            case null, default ->
                throw new HttpError(400, "into must be a URL, or an object of URLs by environment name");
        };
        ArtifactRef ref = body.wholeNumber("version")
                .map(version -> ArtifactRef.parse(id, version.toString()))
                .orElseGet(() -> new ArtifactRef(id, ArtifactRef.NEWEST));
        Optional<Duration> timeout = body.number("timeout").map(seconds -> Duration.ofNanos((long) (seconds * 1e9)));
        body.refuseOthers();
        for (Servers.Address address : servers.addresses()) {
            if (!listed.contains(address)) {
                throw new HttpError(
                        403,
                        "%s is not a load target; the operator allows it with serve --load-target %1$s"
                                .formatted(address));
            }
        }
        LoadReport report = loader.load(artifacts.get(ref), servers, timeout.orElse(null), Progress.NONE);
        exchange.sendJson(report.failed().isEmpty() ? 200 : 502, LoadReplies.load(report));
    }

    private static Fields fields(byte[] body) {
        try {
            return new Fields(JsonText.readObject(body), "");
        } catch (IOException _) {
            throw new HttpError(400, "the body is not a JSON object; write it as {\"into\":\"http://HOST:PORT\"}");
        }
    }
}
