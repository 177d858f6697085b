// A double free through JNI. Fingerprints hash the method names and line numbers.
public class DoubleFree {
  static native void freeTwice();

  public static void main(String[] arguments) {
    System.load(arguments[0]);
    freeTwice();
  }
}
