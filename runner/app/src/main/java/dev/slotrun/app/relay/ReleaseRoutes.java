package dev.slotrun.app.relay;

import dev.slotrun.Json;
import dev.slotrun.base.JsonText;
import dev.slotrun.http.Exchange;
import dev.slotrun.relay.Problem;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.internal.release.ReleaseFiles;
import dev.slotrun.relay.spi.Releases;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;

/** The list of Relays, and their releases. */
final class ReleaseRoutes {
    private static final Json NULL = Json.parse("null");

    private final Releases releases;

    ReleaseRoutes(Releases releases) {
        this.releases = releases;
    }

    void relays(Exchange exchange) throws IOException {
        String user = exchange.user();
        List<Releases.Entry> all = releases.relays();
        Map<String, Long> uses = all.stream().collect(Collectors.groupingBy(Releases.Entry::id, Collectors.counting()));
        List<Map<String, Object>> relays = all.stream()
                .map(entry -> describe(entry, user, uses.getOrDefault(entry.id(), 1L) > 1))
                .toList();
        exchange.sendJson(200, JsonText.write(JsonText.object("relays", relays)));
    }

    void list(Exchange exchange) throws IOException {
        Releases.History history = releases.list(exchange.pathParameter("id"));
        exchange.sendJson(
                200,
                JsonText.write(JsonText.object(
                        "active_version", Objects.requireNonNullElse(history.activeVersion(), NULL),
                        "releases",
                                history.releases().stream()
                                        .map(ReleaseFiles::fields)
                                        .toList())));
    }

    void publish(Exchange exchange) throws IOException {
        Releases.Publication publication = releases.publish(exchange.pathParameter("id"), exchange.user());
        exchange.sendJson(
                publication.created() ? 201 : 200, JsonText.write(ReleaseFiles.fields(publication.release())));
    }

    /** Where folders share an id, the release is shown only with the one that it came from. */
    private Map<String, Object> describe(Releases.Entry entry, String user, boolean sharesItsId) {
        List<String> problems =
                new ArrayList<>(entry.problems().stream().map(Problem::toString).toList());
        Map<String, Object> json = JsonText.object(
                "id", entry.id(),
                "label", entry.label(),
                "workspace", entry.workspace(),
                "active_version", NULL,
                "functions", List.of(),
                "sample_input_text", entry.sampleInput().toString(),
                "problems", problems);
        try {
            Releases.Opened active = releases.open(entry.id(), null);
            if (!sharesItsId || active.release().workspace().equals(entry.workspace())) {
                json.put("active_version", active.release().version());
                json.put("functions", active.relay().manifest().functionsFor(user));
            }
        } catch (RelayException refusal) {
            if (refusal.reason() != RelayException.Reason.CONFLICT) {
                problems.add(String.valueOf(refusal.getMessage()));
            }
        }
        return json;
    }
}
