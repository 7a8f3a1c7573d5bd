package dev.slotrun.app.upkeep;

import dev.slotrun.app.cli.Terminal;
import dev.slotrun.app.cli.Values;
import dev.slotrun.app.tenants.SiteOptions;
import dev.slotrun.base.Freed;
import dev.slotrun.base.JsonText;
import dev.slotrun.upkeep.Freeing;
import dev.slotrun.upkeep.Site;
import java.io.IOException;
import java.time.Instant;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code slotrun gc}. */
@Command(
        description =
                "Frees the releases, package environments and slots that nothing needs. Safe while the service runs.",
        sortOptions = false,
        usageHelpWidth = 100)
public final class GcCommand implements Callable<Integer> {
    @Option(names = "--dry-run", description = "Only list what would go.")
    private boolean dryRun;

    @Option(
            names = "--older-than",
            paramLabel = "AGE",
            description = "Keep what was active or used within this time, such as 7d.")
    private @Nullable String olderThan;

    @Mixin
    private DocsOption docs;

    @Mixin
    private SiteOptions options;

    @Override
    public Integer call() throws IOException {
        Instant usedBefore =
                olderThan == null ? Instant.now() : Instant.now().minus(Values.age("--older-than", olderThan));
        try (Site site = options.open(docs.given())) {
            Freeing.Report report = new Freeing(site).collect(new Freed.Terms(dryRun, usedBefore));
            Map<String, Object> shown = shown(report);
            if (!dryRun && !report.freed().isEmpty()) {
                SiteOptions.audit(site.tenants(), "gc", "freed", Objects.requireNonNull(shown.get("freed")));
            }
            shown.put("dry_run", dryRun);
            Terminal.printJson(shown);
        }
        return 0;
    }

    static Map<String, Object> shown(Freeing.Report report) {
        return JsonText.object(
                "freed",
                        report.freed().stream()
                                .map(one ->
                                        JsonText.object("kind", one.kind(), "name", one.name(), "bytes", one.bytes()))
                                .toList(),
                "bytes", report.freed().stream().mapToLong(Freed::bytes).sum(),
                "kept_slots",
                        report.keptSlots().stream()
                                .map(slot -> JsonText.object(
                                        "uid",
                                        slot.uid(),
                                        "last_user",
                                        slot.lastUser(),
                                        "reason",
                                        String.valueOf(slot.obstacle())))
                                .toList());
    }
}
