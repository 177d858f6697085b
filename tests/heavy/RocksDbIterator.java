// A RocksDB iterator is used after its database has been closed, unless there is an argument.
import org.rocksdb.RocksDB;
import org.rocksdb.RocksIterator;

public class RocksDbIterator {
  public static void main(String[] arguments) throws Exception {
    RocksDB database = RocksDB.open("data");
    database.put(new byte[] {1}, new byte[] {2});
    RocksIterator rows = database.newIterator();
    if (arguments.length == 0) {
      database.close(); // freed
    }
    rows.seekToFirst(); // used
    System.out.println(rows.isValid());
    Runtime.getRuntime().halt(0);
  }
}
