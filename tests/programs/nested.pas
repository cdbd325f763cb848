// All the time goes to two callees, one of which spends it in the runtime library.
program Nested;
{$mode objfpc}{$H+}

function Own(n: int64): int64;
var i: int64;
begin
  Result := 1;
  for i := 1 to n do
    Result := (Result * 3 + i) mod 1000003;
end;

function Borrowed(n: int64): int64;
var i: int64; digits: string;
begin
  Result := 0;
  for i := 1 to n do
  begin
    Str(i / 7, digits);
    Result := Result + Length(digits);
  end;
end;

function Both: int64;
begin
  Result := Own(8000000);
  Result := Result + Borrowed(200000);
end;

begin
  writeln(Both);
end.
