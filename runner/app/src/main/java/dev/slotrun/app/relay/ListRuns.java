package dev.slotrun.app.relay;

import dev.slotrun.app.cli.Table;
import dev.slotrun.app.cli.Terminal;
import dev.slotrun.base.JsonText;
import dev.slotrun.relay.PastRuns;
import dev.slotrun.relay.RunSummary;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code slotrun relay runs}. */
@Command(name = "runs", description = "Lists a Relay's runs, newest first. Served ones are among them.")
final class ListRuns implements Callable<Integer> {
    @Mixin
    private PastRunOptions options;

    @Option(names = "--limit", paramLabel = "N", description = "Default: 100.")
    private int limit = 100;

    @Override
    public Integer call() throws IOException {
        if (limit < 1) {
            throw new IllegalArgumentException("--limit %d lists nothing; pass 1 or more".formatted(limit));
        }
        List<PastRuns.Listed> found;
        try (PastRuns past = options.open()) {
            found = past.newest(limit + 1L);
        }
        List<PastRuns.Listed> runs = found.subList(0, Math.min(limit, found.size()));
        if (options.json) {
            Terminal.printJson(JsonText.object(
                    "runs", runs.stream().map(PastRunOptions::fields).toList()));
        } else if (runs.isEmpty()) {
            Session.note("the state folder %s has no run of this Relay".formatted(options.common.stateDir()));
        } else {
            var table = new Table("RUN", "STATUS", "STARTED", "TOOK", "HOW", "ERROR");
            for (PastRuns.Listed listed : runs) {
                RunSummary run = listed.summary();
                table.add(
                        run.id(),
                        run.status().label(),
                        PastRunOptions.when(run.startedAt()),
                        PastRunOptions.took(run.startedAt(), run.finishedAt()),
                        PastRunOptions.cell(PastRunOptions.origin(listed)),
                        PastRunOptions.cell(Objects.toString(run.error(), "")));
            }
            System.out.print(table);
            Terminal.endLine("cannot write to stdout; it is closed or full");
        }
        if (found.size() > limit) {
            Session.note("there are older runs; raise --limit to list them");
        }
        return 0;
    }
}
