package dev.slotrun.app.ops;

import dev.slotrun.Host;
import dev.slotrun.Host.Protection;
import dev.slotrun.Runner;
import dev.slotrun.base.Chore;
import dev.slotrun.base.JsonText;
import dev.slotrun.http.Exchange;
import dev.slotrun.http.Route;
import dev.slotrun.spi.LauncherLine;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** {@code GET /health}. */
public final class Health implements Route {
    private final Path docs;
    private final Map<String, Object> sandbox;
    private final Supplier<List<String>> problems;
    private volatile boolean draining;

    /** Without a host, only the graalpy engine can run. While there are problems, or a {@link Chore} fails, the service is unhealthy. */
    public Health(Path docs, Optional<Host> host, Supplier<List<String>> problems) {
        this.problems = problems;
        this.docs = docs;
        sandbox = host.map(Health::describe)
                .orElse(JsonText.object(
                        "available",
                        false,
                        "backend",
                        "landlock",
                        "detail",
                        "only the graalpy engine can run; see `slotrun doctor`",
                        "enforced",
                        List.of(),
                        "not_enforced",
                        List.of()));
    }

    private static Map<String, Object> describe(Host host) {
        List<String> enforced = names(host, true);
        List<String> missing = names(host, false);
        String detail = "enforced: " + String.join(", ", enforced)
                + (missing.isEmpty() ? "" : "; not enforced: " + String.join(", ", missing) + "; see `slotrun doctor`");
        return JsonText.object(
                "available", host.canConfine(),
                "backend", "landlock",
                "detail", detail,
                "enforced", enforced,
                "not_enforced", missing);
    }

    /** Keeps asking the launcher, so that an outage is known before a request meets it, and so is its end. */
    public static Chore watchLauncher(Runner runner) {
        return Chore.start("the launcher", Duration.ofSeconds(1), Duration.ofSeconds(2), LauncherLine.of(runner)::ping);
    }

    /** From now on a load balancer is told to send no more. */
    public void startDraining() {
        draining = true;
    }

    @Override
    public void answer(Exchange exchange) throws IOException {
        List<String> found = Stream.concat(problems.get().stream(), Chore.problems().stream())
                .distinct()
                .toList();
        String status = draining ? "draining" : found.isEmpty() ? "healthy" : "unhealthy";
        Map<String, Object> reply = JsonText.object("status", status, "docs_dir", docs, "shell_sandbox", sandbox);
        if (!found.isEmpty()) {
            reply.put("problems", found);
        }
        exchange.sendJson(status.equals("healthy") ? 200 : 503, JsonText.write(reply));
    }

    private static List<String> names(Host host, boolean enforced) {
        return host.protections().stream()
                .filter(protection -> protection.enforced() == enforced)
                .map(Protection::name)
                .toList();
    }
}
