package dev.slotrun.tenants;

import dev.slotrun.base.JsonLog;
import dev.slotrun.base.JsonText;
import dev.slotrun.tenants.internal.Cabinet;
import java.util.Map;
import java.util.UUID;

/** Who did what, in the service's JSON log. A command leaves its line in the store, for a service to take. */
public final class Audit {
    private static final String FOLDER = "audit";

    private final Cabinet cabinet;

    Audit(Cabinet cabinet) {
        this.cabinet = cabinet;
    }

    /** {@code details} are names and values in turn. None may be a key or a secret. */
    public static Map<String, Object> line(String actor, String action, Object... details) {
        Map<String, Object> line = JsonLog.line("audit");
        line.putAll(JsonText.object("action", action, "actor", actor));
        line.putAll(JsonText.object(details));
        return line;
    }

    public void leaveForService(Map<String, Object> line) {
        cabinet.write("%s/%013d-%s".formatted(FOLDER, System.currentTimeMillis(), UUID.randomUUID()), line);
    }

    /** Two services may both take a line, and none is lost. */
    void takeIntoLog() {
        cabinet.readAll(FOLDER, cabinet.list(FOLDER)).forEach((name, entry) -> {
            JsonLog.write(entry.fields());
            cabinet.delete(FOLDER + "/" + name);
        });
    }
}
