import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.paimon.catalog.Catalog;
import org.apache.paimon.catalog.CatalogContext;
import org.apache.paimon.catalog.CatalogFactory;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.options.Options;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.Table;
import org.apache.paimon.types.DataTypes;

/** Drives Java Paimon: one JSON request on each line of input, one answer on each line of output. */
public final class Bridge {
    private static final Map<String, Catalog> CATALOGS = new TreeMap<>();

    public static final class Request {
        public String action;
        public String warehouse;
        public Map<String, String> catalog = Map.of();
        public String table;
        public Map<String, String> options = Map.of();
        public List<List<String>> rows;
        public List<String> columns;
        public String value;
    }

    public static void main(String[] arguments) throws Exception {
        var json = new ObjectMapper();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        // Paimon's libraries may log to standard output, which carries the answers.
        System.setOut(System.err);
        for (String line; (line = input.readLine()) != null; ) {
            Map<String, Object> answer;
            try {
                answer = Map.of("result", run(json.readValue(line, Request.class)));
            } catch (Exception | LinkageError failure) {
                var trace = new StringWriter();
                failure.printStackTrace(new PrintWriter(trace));
                answer = Map.of("err", trace.toString());
            }
            output.println(json.writeValueAsString(answer));
        }
        System.exit(0);
    }

    /** Opening a catalog is slow, because it reads Hadoop's configuration. */
    private static Catalog open(Request request) {
        var options = new TreeMap<>(request.catalog);
        options.putAll(Map.of("warehouse", request.warehouse, "cache-enabled", "false"));
        return CatalogFactory.createCatalog(CatalogContext.create(Options.fromMap(options)));
    }

    private static Object create(Catalog catalog, Identifier table, List<String> columns)
            throws Exception {
        var schema = Schema.newBuilder();
        columns.forEach(column -> schema.column(column, DataTypes.STRING()));
        catalog.createDatabase(table.getDatabaseName(), true);
        catalog.createTable(table, schema.build(), false);
        return true;
    }

    private static Object run(Request request) throws Exception {
        if (request.action.startsWith("metastore-")) {
            return Metastore.run(request);
        }
        Catalog catalog = CATALOGS.computeIfAbsent(request.warehouse, warehouse -> open(request));
        switch (request.action) {
            case "create":
                return create(catalog, Identifier.fromString(request.table), request.columns);
            case "lock":
                return Locks.lock(catalog, Identifier.fromString(request.table));
            case "unlock":
                return Locks.unlock();
        }
        if (request.action.equals("list")) {
            var tables = new TreeMap<String, List<String>>();
            for (String database : catalog.listDatabases()) {
                tables.put(database, catalog.listTables(database).stream().sorted().toList());
            }
            return tables;
        }
        Table table = catalog.getTable(Identifier.fromString(request.table)).copy(request.options);
        return switch (request.action) {
            case "read" -> Reads.all(table);
            case "candidates" -> Reads.candidates(table, request.columns.get(0), request.value);
            case "missed" -> Reads.missed(table, request.columns);
            case "changes" -> Reads.changes(table);
            case "write" -> Writes.write((FileStoreTable) table, request.rows);
            case "compact" -> Writes.compact((FileStoreTable) table);
            default -> throw new IllegalArgumentException("unknown action " + request.action);
        };
    }
}
