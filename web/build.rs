fn main() {
    std::fs::write(std::env::var("OUT_DIR").unwrap() + "/assets.rs", "&[]").unwrap();
}
