package dev.slotrun.upkeep.internal;

import dev.slotrun.base.JsonText;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Map;
import java.util.Objects;

/**
 * A backup's first entry.
 *
 * @param docs where the docs folder was
 * @param account the name of the state folder's owner, or empty
 */
public record Label(Path docs, int uid, int gid, String account, boolean hasStore) {
    public static final String NAME = "backup.json";
    private static final int FORMAT = 1;

    public byte[] toBytes() {
        return JsonText.write(JsonText.object(
                "format",
                FORMAT,
                "made_at",
                Instant.now(),
                "docs",
                docs,
                "uid",
                uid,
                "gid",
                gid,
                "account",
                account,
                "has_store",
                hasStore));
    }

    public static Label parse(byte[] json) throws IOException {
        Map<String, Object> fields = JsonText.readObject(json);
        if (Objects.equals(fields.get("format"), FORMAT)
                && fields.get("docs") instanceof String docs
                && fields.get("uid") instanceof Integer uid
                && fields.get("gid") instanceof Integer gid
                && fields.get("account") instanceof String account
                && fields.get("has_store") instanceof Boolean hasStore) {
            return new Label(Path.of(docs), uid, gid, account, hasStore);
        }
        throw new IllegalArgumentException("that backup is from a later release; upgrade Slotrun");
    }
}
